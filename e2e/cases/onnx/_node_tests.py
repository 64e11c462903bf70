"""One of ONNX's tests as a case. The outputs that it comes with are the reference."""

import functools
import importlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator
from torch import Tensor

from e2e.authoring.case import Case
from e2e.isolation.listing import ONNX_NODES
from e2e.onnx_models import graphs
from e2e.onnx_models.cases import case_of
from e2e.onnx_models.module import Model, Step
from e2e.reference.values import identical

_PACKAGE = "onnx.backend.test.case.node"
_SECONDS, _MOST_TEXT = 30, 3000


def cases_in(file: str) -> Iterator[Case]:
    """Those of ONNX's default domain whose values can be passed and compared."""
    operator = ""
    for test in _tests(file):
        if "_expanded" not in test.name:  # Which follows the test that it spells out.
            operator = test.model.graph.node[0].op_type
        if graphs.obstacle(test.model) or any(each.domain for each in test.model.opset_import):
            continue
        yield case_of(
            f"{ONNX_NODES}{file}.{test.name.removeprefix('test_')}",
            functools.partial(_model, test, operator),
            functools.partial(_calls, test),
            timeout_seconds=_SECONDS,
            tier="full",
            operator=f"onnx.{operator}",
            direction="forward",
            description=onnx.printer.to_text(test.model)[:_MOST_TEXT],
        )


@functools.cache
def _tests(file: str) -> list[Any]:
    """Importing the file makes them. ONNX's `collect_testcases` imports all, in seconds."""
    made = vars(importlib.import_module(_PACKAGE))["_NodeTestCases"]
    before = len(made)
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module(f"{_PACKAGE}.{file}")
    return list(made[before:])


def _calls(test: Any) -> list[list[Tensor]]:
    return [list(map(graphs.to_tensor, test.data_sets[0][0]))]


def _model(test: Any, operator: str) -> Model:
    step = _Stored(test, operator)
    content = graphs.prepared(test.model).SerializeToString()
    return Model(content, step.inputs, step.outputs, [step])


class _Stored(Step):
    """On other inputs, which only show how far rounding reaches, ONNX's evaluator answers."""

    def __init__(self, test: Any, operator: str) -> None:
        graph = test.model.graph
        names = ([each.name for each in values] for values in (graph.input, graph.output))
        # A test without an absolute tolerance is there to demand the digits of a small result.
        kind = graphs.kind_of(operator) if test.atol else "step"
        super().__init__(next(names), next(names), kind)
        self._test, (self._given,) = test, _calls(test)

    def run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        results = self._test.data_sets[0][1]
        if not all(map(identical, tensors, self._given)):
            feeds = dict(zip(self.inputs, map(graphs.to_array, tensors), strict=True))
            results = self._evaluator.run(None, feeds)
        wide = graphs.is_widened(tensors, [each.dtype for each in self._given])
        return graphs.as_declared(
            results, [*map(graphs.dtype_of, self._test.model.graph.output)], wide
        )

    @functools.cached_property
    def _evaluator(self) -> Any:
        return ReferenceEvaluator(self._test.model)
