"""The cases registered in this process."""

import inspect
import traceback
from pathlib import Path

from e2e.authoring.case import Case

CASES: dict[str, Case] = {}
REGISTERED_IN: dict[str, str] = {}
"""For each case, the module whose top-level code registered it. The cache goes by it."""


def add(case: Case) -> None:
    first = CASES.setdefault(case.name, case)
    if first is not case:
        places = " and ".join("{}:{}".format(*location(each)) for each in (first, case))
        raise ValueError(f"duplicate case name {case.name}, at {places}")
    frames = (frame for frame, _ in traceback.walk_stack(None))
    if top := next((frame for frame in frames if frame.f_code.co_name == "<module>"), None):
        REGISTERED_IN[case.name] = top.f_globals.get("__name__", "")


def location(case: Case) -> tuple[Path, int]:
    code = getattr(inspect.unwrap(case.definition), "__code__", None)
    return (Path(code.co_filename), code.co_firstlineno) if code else (Path(), 0)
