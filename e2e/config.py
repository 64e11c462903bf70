"""The `[tool.e2e]` table of the nearest pyproject.toml."""

import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from e2e.errors import UserError

VARIANT_SETTINGS = ("target", "driver", "decompositions")


@dataclass(frozen=True)
class Variant:
    """A backend with extra compiler flags, or other settings."""

    base: str
    flags: Sequence[str] = ()
    settings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Variant":
        if unknown := table.keys() - {"base", "flags", *VARIANT_SETTINGS}:
            raise ValueError(f"a variant has no setting `{min(unknown)}`")
        if isinstance(table.get("flags"), str):
            raise ValueError("the flags of a variant are a list")
        settings = {name: table[name] for name in VARIANT_SETTINGS if name in table}
        return cls(table["base"], tuple(table.get("flags", ())), settings)


@dataclass(frozen=True)
class Config:
    variants: Mapping[str, Variant] = field(default_factory=dict)
    expectations: Path | None = None
    memory_limit_gb: float | None = None
    """None for a share of the memory that is available."""
    cache_limit_gb: float = 4.0


def read_text(path: Path) -> str:
    """The text of a file that users edit, without any BOM and with its line ends as they are."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        position = re.search(r"at line (\d+)", str(error))
        line = position[1] if position else len(text.splitlines())
        raise UserError(f"{path}:{line}: not valid TOML: {error}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{path}: a value is nested too deeply, or a number too long") from None


def load_config(start: Path) -> Config:
    candidates = (folder / "pyproject.toml" for folder in (start, *start.parents))
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        return Config()

    def table(value: Any, name: str, keys: Mapping[str, Any] | None = None) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise UserError(f"{path}: {name} must be a table")
        for key, item in value.items() if keys else ():
            if keys and key not in keys:
                raise UserError(f"{path}: [{name}] has no setting `{key}`: {', '.join(keys)}")
            if keys and not isinstance(item, keys[key]):
                raise UserError(f"{path}: `{key}` in [{name}] cannot be {item!r}")
        return value

    document = parse_toml(read_text(path), path)
    tools = table(document.get("tool", {}), "tool")
    for misspelt in _misspellings(document):
        raise UserError(f"{path}: the settings belong in [tool.e2e], not in [{misspelt}]")
    limits = "memory-limit-gb", "cache-limit-gb"
    known = {"backends": dict, "expectations": str, **dict.fromkeys(limits, int | float)}
    settings = table(tools.get("e2e", {}), "tool.e2e", known)
    variant_keys = {"base": str, "flags": list, **dict.fromkeys(VARIANT_SETTINGS, str)}
    variants = {}
    for name, value in settings.get("backends", {}).items():
        where = f"tool.e2e.backends.{name}"
        variant = table(value, where, variant_keys)
        flags = tuple(variant.get("flags", ()))
        if "base" not in variant or not all(isinstance(flag, str) for flag in flags):
            raise UserError(f'{path}: [{where}] needs base = "BACKEND" and flags = ["--flag"]')
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise UserError(f"{path}: {name!r} cannot name a backend: use letters, digits and _.+-")
        variants[name] = Variant.of(variant)
    for key in limits:
        limit = settings.get(key, 1)
        if isinstance(limit, bool) or not 0 < limit < sys.float_info.max:
            raise UserError(f"{path}: `{key}` in [tool.e2e] must be a positive number")
    if settings.get("expectations") == "":
        raise UserError(f"{path}: `expectations` in [tool.e2e] must name a folder")
    folder = path.parent / settings["expectations"] if "expectations" in settings else None
    cache_limit = settings.get("cache-limit-gb", Config.cache_limit_gb)
    return Config(variants, folder, settings.get("memory-limit-gb"), cache_limit)


def _misspellings(document: Mapping[str, Any]) -> Iterator[str]:
    """Tables that can only be meant for us."""
    ours = re.compile(r"(tools?\W)?((py)?torch[-_.]?)?e2e(\.backends.*)?", re.IGNORECASE)
    for top, inner in document.items():
        is_tools = top.lower() in ("tool", "tools") and isinstance(inner, dict)
        names = [f"{top}.{name}" for name in inner] if is_tools else [top]
        if is_tools and isinstance(inner.get("torch"), dict):
            names += [f"{top}.torch.{name}" for name in inner["torch"]]
        for name in names:
            if ours.fullmatch(name) and (top, name) != ("tool", "tool.e2e"):
                yield name
