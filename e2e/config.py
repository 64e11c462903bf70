"""The `[tool.e2e]` table of the nearest pyproject.toml."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from e2e.errors import UserError

_Form = TypeVar("_Form", bound=msgspec.Struct)
_Limit = Annotated[float, msgspec.Meta(gt=0, lt=sys.float_info.max)]


class Variant(msgspec.Struct, frozen=True):
    """A backend with extra compiler flags, or other settings."""

    base: str
    flags: tuple[str, ...] = ()
    target: str | None = None
    driver: str | None = None
    decompositions: str | None = None
    tools: str | None = None
    weights: str | None = None
    decompose: tuple[str, ...] = ()

    @property
    def settings(self) -> dict[str, str]:
        values = {key: getattr(self, key) for key in self.__struct_fields__[2:]}
        values["decompose"] = " ".join(self.decompose) or None
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True)
class Config:
    variants: Mapping[str, Variant] = field(default_factory=dict)
    expectations: Path | None = None
    memory_limit_gb: float | None = None
    """None for a share of the memory that is available."""
    cache_limit_gb: float = 4.0


class _SettingsTable(msgspec.Struct, rename="kebab"):
    backends: dict[str, Any] = {}
    expectations: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    memory_limit_gb: _Limit | None = None
    cache_limit_gb: _Limit = Config.cache_limit_gb


class BadKey(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def checked(table: Any, form: type[_Form], hints: Mapping[str, str] | None = None) -> _Form:
    """A table as its form, or else `BadKey`. `hints` say what a key takes, if its type does not."""
    keys = form.__struct_encode_fields__
    for key in table if isinstance(table, Mapping) else ():
        if key not in keys:
            raise BadKey(key, f"unknown key `{key}`; there are: {', '.join(keys)}")
    try:
        return msgspec.convert(table, form)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        if key := re.split(r"[\[`]", place)[0]:
            problem = f"`{key}` cannot be {table[key]!r:.60}: {(hints or {}).get(key, problem)}"
        raise BadKey(key, problem) from None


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
    document = parse_toml(read_text(path), path)
    if not isinstance(tools := document.get("tool", {}), dict):
        raise UserError(f"{path}: tool must be a table")
    for misspelt in _misspellings(document):
        raise UserError(f"{path}: the settings belong in [tool.e2e], not in [{misspelt}]")
    where, variants = "tool.e2e", {}
    try:
        settings = checked(tools.get("e2e", {}), _SettingsTable)
        for name, table in settings.backends.items():
            where = f"tool.e2e.backends.{name}"
            if not re.fullmatch(r"\w[\w.+-]*", name):
                raise BadKey(name, f"{name!r} cannot name a backend: use letters, digits and _.+-")
            variants[name] = variant = checked(table, Variant)
            if variant.tools is not None:
                place = str(path.parent / os.path.expanduser(variant.tools))  # noqa: PTH111
                variants[name] = msgspec.structs.replace(variant, tools=place)
    except BadKey as error:
        raise UserError(f"{path}: in [{where}]: {error}") from None
    folder = path.parent / settings.expectations if settings.expectations else None
    return Config(variants, folder, settings.memory_limit_gb, settings.cache_limit_gb)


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
