"""A model and the arguments of its calls, as a case."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.utils import TestUtils
from e2e.onnx_models.module import Model, OnnxModule


def case_of(
    name: str,
    model: Callable[[], Model],
    calls: Callable[[], Iterable[Sequence[Tensor]]],
    **options: Any,
) -> Case:
    """Neither function is called before the case runs."""
    made = functools.cache(model)

    def scenario(module: Any, tu: TestUtils) -> None:
        for arguments in calls():
            module(*arguments)

    return Case(name, lambda: OnnxModule(made()), scenario, case_of, onnx=True, **options)
