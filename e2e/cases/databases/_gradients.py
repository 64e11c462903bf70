"""An operator's backward pass, as a training step that stops at the gradients."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils
from e2e.authoring.training import TrainingStep
from e2e.torch_internals import trees

from ._samples import Sample


class Differentiated(nn.Module):
    """Its parameters are the sample's float tensors that the operator has a gradient for."""

    def __init__(self, operator: Callable[..., Any], sample: Sample, wanted: Sequence[bool]):
        super().__init__()
        self._call = functools.partial(sample.call, operator)
        self._wanted = wanted
        pairs = zip(sample.tensors(), wanted, strict=True)
        self.inputs = nn.ParameterList([tensor for tensor, trained in pairs if trained])

    def forward(self, *others: Tensor) -> list[Tensor]:
        trained, fixed = iter(self.inputs), iter(others)
        result = self._call([next(trained if wanted else fixed) for wanted in self._wanted])
        leaves = trees.flatten(result)[0]
        results = [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.requires_grad]
        return [torch.view_as_real(r.resolve_conj()) if r.is_complex() else r for r in results]


class Gradients:
    """The factory and the scenario of a case."""

    def __init__(self, operator: Callable[..., Any], sample: Sample) -> None:
        self._operator, self._sample = operator, sample
        self._wanted = [leaf.requires_grad for leaf in sample.leaves if isinstance(leaf, Tensor)]

    def exist(self) -> bool:
        try:
            return any(result.numel() for result in self._model()(*self._others()))
        except Exception:
            return False

    def factory(self) -> nn.Module:
        # With a second batch still to come, the gradients are kept as state, and no step is taken.
        return TrainingStep(self._model(), _weighted_sum, torch.optim.SGD, accumulate=2)

    def scenario(self, step: Any, tu: TestUtils) -> None:
        results = self._model()(*self._others())
        step(*self._others(), [tu.rand(*r.shape, low=0.5, high=1.5).to(r.dtype) for r in results])

    def _model(self) -> nn.Module:
        return Differentiated(self._operator, self._sample, self._wanted)

    def _others(self) -> list[Tensor]:
        pairs = zip(self._sample.tensors(), self._wanted, strict=True)
        return [tensor for tensor, wanted in pairs if not wanted]


def _weighted_sum(results: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    first, *rest = [(r * weight).sum() for r, weight in zip(results, weights, strict=True)]
    return sum(rest, first)
