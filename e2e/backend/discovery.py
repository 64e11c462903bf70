"""Finding backends by name, without importing them."""

import difflib
import importlib.metadata
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from e2e.config import Config
from e2e.errors import UserError

if TYPE_CHECKING:
    from e2e.backend.interface import Backend

GROUP = "e2e.backends"
DEFAULT_BACKENDS = ("refbackend", "iree-llvm-cpu")


@dataclass(frozen=True)
class BackendRef:
    name: str
    target: str
    """The entry point, as `module:attribute`."""
    base: str
    """The name of the entry point; a variant's differs from its own."""
    flags: Sequence[str] = ()

    def factory(self) -> Any:
        """Import the backend, and so its compiler."""
        try:
            return importlib.metadata.EntryPoint(self.base, self.target, GROUP).load()
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError)
            state = "is not installed" if missing else "does not import"
            raise UserError(f"backend {self.name} {state}: {_brief(error)}") from None

    def load(self) -> "Backend":
        factory = self.factory()
        try:
            backend: Backend = factory(list(self.flags)) if self.flags else factory()
        except Exception as error:
            flags = f" with flags {' '.join(self.flags)}" if self.flags else ""
            raise UserError(f"backend {self.name} cannot start{flags}: {_brief(error)}") from None
        for method in ("toolchain", "compile"):
            if not callable(getattr(backend, method, None)):
                raise UserError(f"backend {self.name} ({self.target}) has no method `{method}`")
        return backend

    def shipped_expectations(self) -> Path | None:
        """The folder `expectations` beside the backend's module."""
        top, *inner = self.target.partition(":")[0].split(".")
        spec = importlib.util.find_spec(top) if top else None
        if spec is None or not spec.submodule_search_locations:
            return None
        return Path(next(iter(spec.submodule_search_locations)), *inner[:-1], "expectations")


def available_backends(config: Config) -> dict[str, BackendRef]:
    installed: dict[str, BackendRef] = {}
    for point in importlib.metadata.entry_points(group=GROUP):
        first = installed.setdefault(point.name, BackendRef(point.name, point.value, point.name))
        if first.target != point.value:
            raise UserError(f"two backends are called {point.name}: {first.target}, {point.value}")
    variants = {}
    for name, variant in config.variants.items():
        if name in installed:
            raise UserError(f"pyproject.toml: the variant {name} has the name of a backend")
        if variant.base not in installed:
            raise UserError(f"pyproject.toml: variant {name}: {_unknown(variant.base, installed)}")
        variants[name] = replace(installed[variant.base], name=name, flags=variant.flags)
    return installed | variants


def choose_backends(names: Sequence[str], config: Config) -> list[BackendRef]:
    available = available_backends(config)
    names = list(dict.fromkeys(names or DEFAULT_BACKENDS))
    for name in names:
        if name not in available:
            raise UserError(_unknown(name, available))
    return [available[name] for name in names]


def _unknown(name: str, available: dict[str, BackendRef]) -> str:
    if not available:
        return f"unknown backend {name!r}: none is registered; install torch-e2e with pip"
    close = difflib.get_close_matches(name, available, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"unknown backend {name!r}; there are: {', '.join(sorted(available))}.{hint}"


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()
