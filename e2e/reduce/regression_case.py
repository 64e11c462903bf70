"""A reduced program as a case of torch-mlir's own end-to-end suite."""

import re
from dataclasses import replace
from pathlib import Path

from e2e.files import write_text
from e2e.reduce.search import Best
from e2e.rendering import render
from e2e.results.records import Outcome, Result
from e2e.scratch import scratch_folder
from e2e.sketch.printing import Printer
from e2e.sketch.records import Sketch
from e2e.sketch.trials import Trials, case_info

_FILE, _NAME = "regression_case.py", "Regression"
_IN_ITS_SUITE = """
from torch_mlir_e2e_test.annotations import annotate_args, export
from torch_mlir_e2e_test.framework import TestUtils
from torch_mlir_e2e_test.registry import register_test_case
"""
_IN_OURS = """
import functools
import e2e
from e2e import TestUtils, annotate_args, export
theirs = e2e.Tolerance(rtol=1e-3, atol=1e-7, reason="that of torch-mlir")
register_test_case = functools.partial(e2e.register_test_case, tolerance=theirs)
"""


def write_case(trials: Trials, best: Best, folder: Path, seconds: float) -> tuple[str, ...]:
    """The file and a remark, if it fails in a way that their harness sees: by its results."""
    sketch, wrong = best.sketch, best.failure.wrong
    if len(sketch.methods) > 1 or sketch.state or Printer(sketch).stored:
        return ()
    ((key, method),) = sketch.methods.items()
    if wrong and not wrong.returned:
        sketch = sketch.with_method(key, replace(method, results=[*method.results, wrong.name]))
    with scratch_folder("regression") as scratch:
        write_text(file := scratch / "regression-case.py", _text(sketch, _IN_OURS))
        result = trials.run(case_info(f"{_NAME}Module_basic", file, seconds), fresh=True)
    trials.supervisor.replace_worker()  # Another report's case will have the same name.
    if not _is_seen(result, best.result):
        return ()
    write_text(folder / _FILE, _text(sketch, _IN_ITS_SUITE))
    return _FILE, "It was run with torch-mlir's tolerance, and fails in what it returns."


def _is_seen(result: Result, failed: Result) -> bool:
    if failed.outcome is Outcome.MISMATCH:
        return any(mismatch.what == "output" for mismatch in result.mismatches)
    return result.cause[:2] == failed.cause[:2]


def _text(sketch: Sketch, imports: str) -> str:
    printer, ((key, method),) = Printer(sketch), sketch.methods.items()
    arguments = sketch.calls[0].arguments
    annotations = [
        f"({[-1 if d in method.dynamic.get(name, ()) else n for d, n in enumerate(data.shape)]}, "
        f"torch.{data.dtype}, True)"
        for name, data in ((name, arguments[name]) for name in method.parameters)
    ]
    module = printer.module(f"{_NAME}Module").replace(f"def {key}(", "def forward(")
    head, _, forward = re.sub(r": Tensor| -> Any(?=:)", "", module).partition("\n")
    return render(
        "e2e.reduce",
        "regression_case.py.jinja",
        functional=printer.uses("F"),
        imports=imports.strip(),
        constants=printer.constants(),
        head=head.replace("(nn.", "(torch.nn."),
        annotations=annotations,
        forward=forward,
        name=_NAME,
        calls=[arguments for _, arguments in printer.calls],
    )
