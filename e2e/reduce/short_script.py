"""`repro.py` as a maintainer would write it: the toolchain's own few calls, and one check.

It serves for a program of one method on a backend that has a `script`. It is not the code that
found the failure, so it is only used once it has been seen to show that.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from e2e.reduce.failure import result_position
from e2e.rendering import render
from e2e.results.records import Mismatch, Outcome, Result, Stage
from e2e.sketch import syntax
from e2e.sketch.printing import Printer
from e2e.sketch.records import Facts, Sketch, Step

_STAGES = [str(stage) for stage in Stage]


class Import(NamedTuple):
    module: str
    member: str = ""
    alias: str = ""


@dataclass(frozen=True)
class _Check:
    noun: str
    index: int | str
    expected: str
    actual: str
    test: str = ""


def script(
    sketch: Sketch, facts: Mapping[str, Facts], failed: Result, stages: Mapping[str, str]
) -> str | None:
    """`stages` has the backend's lines for each. None if such a script cannot show the failure."""
    if len(sketch.methods) > 1 or not stages or failed.outcome is Outcome.TIMEOUT:
        return None
    ((key, method),) = sketch.methods.items()
    check = None
    if failed.outcome is Outcome.MISMATCH:
        sketch = replace(sketch, calls=sketch.calls[: failed.mismatches[0].call])
        if (checked := _checked(sketch, facts[key], failed)) is None:
            return None
        sketch, check = checked
    method = sketch.methods[key]
    printer = Printer(
        replace(sketch, methods={key: replace(method, results=method.results or ["()"])})
    )
    writes = not set(method.parameters).isdisjoint(set().union(*facts[key].writes))
    wanted = ["writes"] * writes + _STAGES[: _STAGES.index(str(failed.stage)) + 1]
    text = "\n".join(lines.strip() for stage, lines in stages.items() if stage in wanted)
    lines = text.splitlines()
    imports = {*_imports(text), Import("torch"), Import("torch", "nn")}
    imports |= {Import("numpy", "", "np")} if check or printer.stored else set()
    imports |= {Import("pathlib", "Path")} if printer.stored else set()
    imports |= {Import("torch.nn", "functional", "F")} if printer.uses("F") else set()
    module = printer.module("Model").replace(f"def {key}(", "def forward(")
    return render(
        "e2e.reduce",
        "short.py.jinja",
        imports=_import_lines(imports),
        constants=printer.constants(),
        module=re.sub(r"(?m)^    \w+: Tensor\n+|: Tensor| -> \w+(?=:)", "", module),
        calls=[arguments for _, arguments in printer.calls],
        dynamic=_dynamic(sketch),
        toolchain="\n".join(line for line in lines if not line.startswith(("import ", "from "))),
        wrong=check,
        runs=failed.stage is Stage.RUN,
    )


def _checked(sketch: Sketch, facts: Facts, failed: Result) -> tuple[Sketch, _Check] | None:
    ((key, method),) = sketch.methods.items()
    if (place := _place_of(sketch, failed.mismatches[0])) is None or place[2]:
        return None
    (noun, index), element, _ = place
    results, written = list(method.results), set().union(*facts.writes)
    if noun == "state":  # Compiled state cannot be read from outside, but the next call can tell.
        name, seen = syntax.STATE + index, syntax.identifier("before", facts.types)
        steps = [Step(f"{seen} = {name}.clone()", "Tensor.clone"), *method.steps]
        results.append(seen)
        sketch = sketch.with_method(key, replace(method, steps=steps, results=results))
        sketch, at = replace(sketch, calls=[*sketch.calls, sketch.calls[-1]]), len(results) - 1
    elif noun == "result":
        name, at = results[index], index
    else:
        name, at = method.parameters[index], None
    if at is not None:
        expected = f"returned[{at}]" if len(results) > 1 else "returned"
        check = _Check(noun, index, expected, f"results[{at - len(results)}]")
    else:
        actual = f"after[{index}]"
        if name in written:  # A pure function returns the new values of arguments first.
            earlier = len(written.intersection(method.parameters[:index]))
            actual = f"results[{earlier}] if len(results) > {len(results)} else {actual}"
        check = _Check(noun, index, f"args[{index}]", actual)
    if name not in facts.types:
        return None
    test = _test(element, facts.rtols.get(name), _tolerance_of(sketch, failed))
    return sketch, replace(check, test=test)


def _test(
    element: tuple[int, ...] | None, usual_rtol: float | None, own: tuple[float, float] | None
) -> str:
    """Rounding may move other elements, so it looks at one that the judge found wrong."""
    if element is None:
        return "(actual.shape, actual.dtype) == (expected.shape, expected.dtype)"
    at = f"[{', '.join(map(str, element))}]" if element else ""
    if usual_rtol is None:  # MLIR's integers have no sign.
        return f"actual.astype(expected.dtype){at} == expected{at}"
    rtol, atol = own or (usual_rtol, 0)
    return f"np.isclose(actual{at}, expected{at}, {rtol}, {atol}, equal_nan=True)"


def _dynamic(sketch: Sketch) -> str:
    """Export takes a size of 1 to be static."""
    (method,), first = sketch.methods.values(), sketch.calls[0].arguments
    dimensions = [
        [dim for dim in method.dynamic.get(name, ()) if first[name].shape[dim] > 1]
        for name in method.parameters
    ]
    shapes = [", ".join(f"{dim}: torch.export.Dim.AUTO" for dim in dims) for dims in dimensions]
    listed = "".join(f"{{{each}}}, " if each else "None, " for each in shapes)
    return f"({listed.strip()})" if any(shapes) else "None"


def _imports(text: str) -> set[Import]:
    return {
        Import(node.module or "", each.name, each.asname or "")
        if isinstance(node, ast.ImportFrom)
        else Import(each.name, "", each.asname or "")
        for node in ast.parse(text).body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for each in node.names
    }


def _place_of(sketch: Sketch, mismatch: Mismatch) -> tuple[Any, ...] | None:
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


def _tolerance_of(sketch: Sketch, failed: Result) -> tuple[float, float] | None:
    """If not the usual one. No element of a tensor that is wrong as a whole need fail that."""
    rtol = failed.mismatches[0].rtol if failed.mismatches else None
    return sketch.tolerance or (None if rtol is None else (float(f"{rtol:.2g}"), 0.0))


def _import_lines(imports: Iterable[Import]) -> str:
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
