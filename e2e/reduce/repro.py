"""`repro.py`: a script that shows a failure with torch and the compiler alone."""

from collections.abc import Mapping
from typing import Any

from e2e.reduce import syntax
from e2e.reduce.printing import Printer
from e2e.reduce.rendering import render
from e2e.reduce.sketch import Facts, Sketch

_GRAPH_COMPILERS = {
    "torch-export": "torch_export",
    "refbackend": "refbackend",
    **dict.fromkeys(("linalg-iree", "tosa-iree", "stablehlo-iree"), "dialect_iree"),
}
_TURBINE = "iree-llvm-cpu"


def has_driver(base: str) -> bool:
    return base == _TURBINE or base in _GRAPH_COMPILERS


def script(
    sketch: Sketch,
    facts: Mapping[str, Facts],
    base: str,
    settings: Mapping[str, Any],
    seconds: float,
) -> str:
    printer = Printer(sketch)
    firsts = {call.method: call for call in reversed(sketch.calls)}
    dynamic = {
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
    rebound = {
        key: [_bare(name) for name in sketch.state if name in method.binds()]
        for key, method in sketch.methods.items()
    }
    written = {name for each in facts.values() for names in each.writes for name in names}
    written |= {name for method in sketch.methods.values() for name in method.binds()}
    pinned = [
        _bare(n) for n, held in sketch.state.items() if n in written and held.kind == "buffer"
    ]
    return render(
        "repro.py.jinja",
        base=base,
        tolerance=sketch.tolerance,
        module=printer.module("Model").replace(" -> Any:", ":"),
        calls=printer.calls,
        stored=printer.stored,
        constants=printer.constants(),
        uses_functional=printer.uses("F"),
        state=[_bare(name) for name in sketch.state],
        dynamic=dynamic,
        rebound=rebound,
        pinned=pinned if len(sketch.methods) > 1 and "pinned-buffers" not in sketch.without else [],
        timeout=seconds,
        settings=settings,
        driver="turbine.py.jinja" if base == _TURBINE else "stateless.py.jinja",
        graph_compiler=f"{_GRAPH_COMPILERS.get(base)}.py.jinja",
    )


def _bare(name: str) -> str:
    return name.removeprefix(syntax.STATE)
