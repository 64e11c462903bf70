"""The cases registered in this process."""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from e2e.authoring.case import Case

CASES: dict[str, Case] = {}
REGISTERED_IN: dict[str, str] = {}
"""For each case, the module whose top-level code registered it. The cache goes by it."""


@dataclass(frozen=True)
class Family:
    """Generated cases of the full tier. Making them takes time, and waits until one is needed."""

    prefix: str
    """Of all their names."""
    make: Callable[[], Iterable[Case]]
    words: str = ""
    """Every word that may follow the prefix in a name, but for numbers."""
    make_one: Callable[[str], Case] | None = None
    """From a case's `recipe`."""
    onnx: bool = False
    home: str = field(default_factory=lambda: _importing())

    @functools.cached_property
    def file(self) -> Path:
        return Path(inspect.getfile(sys.modules[self.home])).resolve()

    @functools.cached_property
    def members(self) -> Mapping[str, Case]:
        cases = {case.name: case for case in self.make()}
        REGISTERED_IN.update(dict.fromkeys(() if self.make_one else cases, self.home))
        return cases


FAMILIES: dict[str, Family] = {}


def add(case: Case) -> None:
    first = CASES.setdefault(case.name, case)
    if first is not case:
        places = " and ".join("{}:{}".format(*location(each)) for each in (first, case))
        raise ValueError(f"duplicate case name {case.name}, at {places}")
    if home := _importing():
        REGISTERED_IN[case.name] = home


def add_family(family: Family) -> None:
    FAMILIES[family.prefix] = family


def _importing() -> str:
    frames = (frame for frame, _ in traceback.walk_stack(None))
    top = next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
    return str(top.f_globals.get("__name__", "")) if top else ""


def location(case: Case) -> tuple[Path, int]:
    code = getattr(inspect.unwrap(case.definition), "__code__", None)
    return (Path(code.co_filename), code.co_firstlineno) if code else (Path(), 0)
