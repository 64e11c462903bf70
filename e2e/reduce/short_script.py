"""`repro.py` as a maintainer would write it: the toolchain's own few calls, and one check.

It serves for a program of one method on a backend that has a `script`. It is not the code that
found the failure, so it is only used once it has been seen to show that.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from e2e.reduce import repro
from e2e.reduce.repro import Import
from e2e.rendering import render
from e2e.results.records import Outcome, Result, Stage
from e2e.sketch import syntax
from e2e.sketch.printing import Printer
from e2e.sketch.records import Facts, Sketch, Step

_STAGES = [str(stage) for stage in Stage]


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
    """`stages` has the backend's lines for each. None if the failure needs the long script."""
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
        imports=repro.import_lines(imports),
        constants=printer.constants(),
        module=re.sub(r"(?m)^    \w+: Tensor\n+|: Tensor| -> \w+(?=:)", "", module),
        calls=[arguments for _, arguments in printer.calls],
        dynamic=_dynamic(repro.dynamic_dimensions(sketch)[key]),
        toolchain="\n".join(line for line in lines if not line.startswith(("import ", "from "))),
        wrong=check,
        runs=failed.stage is Stage.RUN,
    )


def _checked(sketch: Sketch, facts: Facts, failed: Result) -> tuple[Sketch, _Check] | None:
    ((key, method),) = sketch.methods.items()
    if (place := repro.place_of(sketch, failed.mismatches[0])) is None or place[2]:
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
    test = _test(element, facts.rtols.get(name), repro.tolerance_of(sketch, failed))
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


def _dynamic(dimensions: list[list[int]]) -> str:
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
