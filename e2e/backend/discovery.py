"""Finding backends by name, without importing them."""

import difflib
import importlib.metadata
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from e2e.authoring.neighbours import NEIGHBOURS
from e2e.backend.pipeline import Pipeline
from e2e.config import Config, Variant, checked
from e2e.errors import UserError

if TYPE_CHECKING:
    from e2e.backend.interface import Backend

GROUP = "e2e.backends"
TABLES_GROUP = "e2e.backend_tables"
DEFAULT_BACKENDS = ("refbackend", "iree-llvm-cpu")
ONNX_BACKENDS = ("onnx-refbackend", "onnx-iree")
"""Those that a model in a file runs on by default."""
_IMPORT_PATH = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


@dataclass(frozen=True)
class BackendRef:
    name: str
    target: str
    """Its factory, or the table that has it, as `module:attribute`."""
    base: str
    """The name of the backend itself; a variant's own name differs from it."""
    flags: tuple[str, ...] = ()
    required: bool = True
    """False if a process can go on without it."""
    settings: tuple[tuple[str, str], ...] = ()
    parent: "BackendRef | None" = None
    """What it is a variant of. That has the first of its flags."""
    shipped: bool = True
    """Whether it comes with a package, rather than from pyproject.toml."""
    elsewhere: bool = False
    """Whether its code is for a bundle, and so needs no device here."""

    def varied(self, name: str, variant: Variant, shipped: bool = False) -> "BackendRef":
        settings = dict(self.settings)
        if "target" in variant.settings:
            settings.pop("driver", None)  # That was chosen for another target.
        return replace(
            self,
            name=name,
            flags=(*self.flags, *variant.flags),
            settings=tuple((settings | dict(variant.settings)).items()),
            parent=self,
            shipped=shipped,
        )

    @property
    def ancestors(self) -> list["BackendRef"]:
        """From its parent to the backend itself."""
        return [self.parent, *self.parent.ancestors] if self.parent else []

    def factory(self) -> Any:
        """Import the backend, and so its compiler."""
        if self.base == self.target and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # What is named by its path need not be installed.
        NEIGHBOURS.shared.add(re.split("[.:]", self.target)[0])
        try:
            found = importlib.metadata.EntryPoint(self.base, self.target, GROUP).load()
            if not isinstance(found, Mapping):
                return found
            row = found[self.base]
            return pkgutil.resolve_name(row) if isinstance(row, str) else row()
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError)
            state = f"is not installed: {error}" if missing else f"does not import: {_brief(error)}"
            raise UserError(f"backend {self.name} {state}") from error

    def load(self) -> "Backend":
        factory = self.factory()
        try:
            if self.elsewhere:
                return self._for_bundles(factory)
            arguments = [list(self.flags)] if self.flags else []
            backend: Backend = factory(*arguments, **dict(self.settings))
            if getattr(backend, "workarounds", None) is not None:
                from e2e.backend.interface import declined_workarounds  # It imports torch.

                declined_workarounds(backend)
        except Exception as error:
            flags = f" with flags {' '.join(self.flags)}" if self.flags else ""
            raise UserError(f"backend {self.name} cannot start{flags}: {_brief(error)}") from None
        for method in ("toolchain", "compile"):
            if not callable(getattr(backend, method, None)):
                raise UserError(f"backend {self.name} ({self.target}) has no method `{method}`")
        return backend

    def _for_bundles(self, factory: Any) -> Pipeline:
        if isinstance(factory, Pipeline):
            backend = factory._configured(self.flags, dict(self.settings))
            if backend.runtime.bundler():
                return backend
        raise ValueError("its runtime cannot make bundles; those of IREE can")

    def shipped_expectations(self) -> Path | None:
        """The folder `expectations` beside the backend's module."""
        top, *inner = self.target.partition(":")[0].split(".")
        spec = importlib.util.find_spec(top) if top else None
        if spec is None or not spec.submodule_search_locations:
            return None
        return Path(next(iter(spec.submodule_search_locations)), *inner[:-1], "expectations")


def available_backends(config: Config) -> dict[str, BackendRef]:
    """A table's variant gives way to anything of its name, which may be older than it."""
    points = importlib.metadata.entry_points(group=GROUP)
    tabled = listed_in_tables()
    installed: dict[str, BackendRef] = {}
    for ref in (*tabled, *(BackendRef(p.name, p.value, p.name) for p in points)):
        first = installed.get(ref.name)
        if first is None or first.parent:
            installed[ref.name] = ref
        elif first.target != ref.target and not ref.parent:
            raise UserError(f"two backends are called {ref.name}: {first.target}, {ref.target}")
    variants = {}
    for name, variant in config.variants.items():
        if name in installed and not installed[name].parent:
            raise UserError(f"pyproject.toml: the variant {name} has the name of a backend")
        if not (base := _named(variant.base, installed)):
            raise UserError(f"pyproject.toml: variant {name}: {_unknown(variant.base, installed)}")
        if base.name in config.variants:
            raise UserError(f"pyproject.toml: the base of {name}, {base.name}, is redefined there")
        variants[name] = base.varied(name, variant)
    return installed | variants


def listed_in_tables(table: str = "BACKENDS") -> list[BackendRef]:
    """The rows of that table, from each module that is registered as holding tables."""
    refs: list[BackendRef] = []
    for point in importlib.metadata.entry_points(group=TABLES_GROUP):
        own: dict[str, BackendRef] = {}
        try:
            for name, row in getattr(point.load(), table, {}).items():
                if isinstance(row, Mapping):
                    own[name] = own[row["base"]].varied(name, checked(row, Variant), shipped=True)
                else:
                    own[name] = BackendRef(name, f"{point.module}:{table}", name)
        except Exception as error:
            raise UserError(f"the table {point.value} does not import: {_brief(error)}") from None
        refs += own.values()
    return refs


def choose_backends(names: Sequence[str], config: Config) -> list[BackendRef]:
    available = available_backends(config)
    chosen = []
    for name in dict.fromkeys(names or DEFAULT_BACKENDS):
        if not (ref := _named(name, available)):
            raise UserError(_unknown(name, available))
        chosen.append(ref)
    return chosen


def as_in_results(name: str, config: Config) -> BackendRef:
    """The backend that a results file names. It need not be installed here."""
    if not re.fullmatch(r"[^/\0]+", name):
        raise UserError(f"{name!r} is no backend's name")
    return _named(name, available_backends(config)) or BackendRef(name, "", name)


def _named(name: str, available: Mapping[str, BackendRef]) -> BackendRef | None:
    by_path = BackendRef(name, name, name) if _IMPORT_PATH.fullmatch(name) else None
    return available.get(name, by_path)


def _unknown(name: str, available: Mapping[str, BackendRef]) -> str:
    if ":" in name or name.endswith(".py"):
        return f"unknown backend {name!r}: name one of your own as package.module:Class"
    if not available:
        return f"unknown backend {name!r}: none is registered; install torch-e2e with pip"
    close = difflib.get_close_matches(name, available, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return f"unknown backend {name!r}; there are: {', '.join(sorted(available))}.{hint}"


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()
