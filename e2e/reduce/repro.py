"""`repro.py`: a script that shows a failure with torch and the compiler alone."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from e2e.reduce.failure import result_position
from e2e.rendering import render
from e2e.results.records import Mismatch, Result
from e2e.sketch import syntax
from e2e.sketch.printing import Printer
from e2e.sketch.records import Facts, Sketch


class Import(NamedTuple):
    module: str
    member: str = ""
    alias: str = ""


OWN_NAMES: Mapping[str, Hashable] = {
    **{name: Import(name) for name in ("sys", "torch", "types")},
    **{name: Import("torch", name) for name in ("Tensor", "nn")},
    "F": Import("torch.nn", "functional"),
    "np": Import("numpy"),
    "Path": Import("pathlib", "Path"),
    **{name: name for name in ("Model", "calls", "CASE", "STORED", "aten")},
}
"""The names that the program's own part of the script may use, with the import of each."""


@dataclass(frozen=True)
class Driver:
    """The part of a script that is the same for every program on a backend."""

    imports: frozenset[Import]
    code: str
    main: str
    backend: str
    """The expression that makes the backend."""


def script(
    sketch: Sketch, facts: Mapping[str, Facts], failed: Result, driver: Driver, seconds: float
) -> str:
    printer = Printer(sketch)
    rebound = {
        key: [_bare(name) for name in sketch.state if name in method.binds()]
        for key, method in sketch.methods.items()
    }
    written = sketch.written(facts)
    wrong = defaultdict(list)
    for mismatch in failed.mismatches:
        if place := place_of(sketch, mismatch):
            wrong[mismatch.call].append(place)
    imports = {*driver.imports, Import("sys"), Import("types"), Import("torch")}
    imports |= {Import("torch", "Tensor"), Import("torch", "nn")}
    imports |= {Import("torch.nn", "functional", "F")} if printer.uses("F") else set()
    imports |= {Import("numpy", "", "np"), Import("pathlib", "Path")} if printer.stored else set()
    return render(
        "e2e.reduce",
        "repro.py.jinja",
        backend=failed.backend,
        imports=import_lines(imports),
        constants=printer.constants(),
        module=printer.module("Model").replace(" -> Any:", ":"),
        calls=printer.calls,
        state=[_bare(name) for name in sketch.state],
        written=[_bare(name) for name in sketch.state if name in written],
        rebound=rebound,
        dynamic=dynamic_dimensions(sketch),
        workarounds=list(failed.help),
        wrong=dict(wrong),
        tolerance=tuple(tolerance_of(sketch, failed) or ()),
        timeout=seconds,
        driver=driver,
    )


def dynamic_dimensions(sketch: Sketch) -> dict[str, list[list[int]]]:
    """For each method and each of its parameters. Export takes a size of 1 to be static."""
    firsts = {call.method: call for call in reversed(sketch.calls)}
    return {
        key: [
            [
                dim
                for dim in method.dynamic.get(name, ())
                if firsts[key].arguments[name].shape[dim] > 1
            ]
            for name in method.parameters
        ]
        for key, method in sketch.methods.items()
    }


def place_of(sketch: Sketch, mismatch: Mismatch) -> tuple[Any, ...] | None:
    """Which value is wrong, at which element, and whether it is its change that is.

    The script has only the first test of closeness, which rounding alone can fail. So it looks at
    just one element of each value: one that the whole comparison has found wrong.
    """
    parameters = list(sketch.methods[sketch.calls[mismatch.call - 1].method].parameters)
    place: tuple[str, int | str]
    if mismatch.what == "state":
        place = "state", mismatch.name
    elif mismatch.what == "input" and mismatch.name in parameters:
        place = "argument", parameters.index(mismatch.name)
    elif (position := result_position(mismatch.name)) is not None:
        place = "result", position
    else:
        return None
    return place, None if mismatch.kind == "type" else tuple(mismatch.index or ()), mismatch.change


def tolerance_of(sketch: Sketch, failed: Result) -> tuple[float, float] | None:
    """If not the usual one. No element of a tensor that is wrong as a whole need fail that."""
    rtol = failed.mismatches[0].rtol if failed.mismatches else None
    return sketch.tolerance or (None if rtol is None else (float(f"{rtol:.2g}"), 0.0))


def import_lines(imports: Iterable[Import]) -> str:
    """Python's own modules first, and one line for each module."""
    lines: dict[tuple[bool, bool, str], list[str]] = defaultdict(list)
    for module, member, alias in sorted(imports):
        name = (member or module) + (f" as {alias}" if alias else "")
        foreign = module.partition(".")[0] not in sys.stdlib_module_names
        lines[foreign, bool(member), module if member else name].append(name)
    groups: dict[bool, list[str]] = defaultdict(list)
    for (foreign, members, module), names in sorted(lines.items()):
        groups[foreign].append(f"from {module} " * members + f"import {', '.join(names)}")
    return "\n\n".join(map("\n".join, groups.values()))


def _bare(name: str) -> str:
    return name.removeprefix(syntax.STATE)
