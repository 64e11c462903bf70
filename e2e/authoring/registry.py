"""The cases registered in this process."""

import inspect
from pathlib import Path

from e2e.authoring.case import Case

CASES: dict[str, Case] = {}


def add(case: Case) -> None:
    first = CASES.setdefault(case.name, case)
    if first is not case:
        places = " and ".join("{}:{}".format(*location(each)) for each in (first, case))
        raise ValueError(f"duplicate case name {case.name}, at {places}")


def location(case: Case) -> tuple[Path, int]:
    code = getattr(inspect.unwrap(case.definition), "__code__", None)
    return (Path(code.co_filename), code.co_firstlineno) if code else (Path(), 0)
