"""Counters and flags, as tensors and as Python values."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import three_calls


class TensorCounter(nn.Module):
    n: Tensor

    def __init__(self, start: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.n = nn.Buffer(torch.tensor(start, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        self.n += 1
        return x * self.n


@register_test_case(TensorCounter, params={"i64": {"start": 0, "dtype": torch.int64}}, tier="smoke")
@register_test_case(
    TensorCounter,
    params={
        "beyond32": {"start": 2**32 - 2, "dtype": torch.int64},
        "beyond24": {"start": 2**24 - 1, "dtype": torch.int32},
        "wrapping": {"start": 126, "dtype": torch.int8},
    },
)
def CountInTensor(module: Any, tu: TestUtils) -> None:
    """The count is exact, past where int32, f32 or its own type runs out."""
    three_calls(module, tu, 3)


class PythonCounter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.n = 0

    def forward(self, x: Tensor) -> Tensor:
        self.n += 1
        return x * self.n


@register_test_case(PythonCounter, params={"basic": {}}, tier="smoke")
@register_test_case(
    PythonCounter, params={"unhelped": {}}, without=["number-as-buffer"], tags=["twin"]
)
def CountInPython(module: Any, tu: TestUtils) -> None:
    """Left to itself, export freezes the counter at 1 in silence."""
    three_calls(module, tu, 3)


class Annealing(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.temperature = 2.0

    def forward(self, x: Tensor) -> Tensor:
        self.temperature = self.temperature * 0.9
        return (x / self.temperature).softmax(0)


@register_test_case(Annealing)
def DecayInPython_basic(module: Any, tu: TestUtils) -> None:
    """A Python float is a double, which must not make the result one."""
    three_calls(module, tu, 4)


class RowCounter(nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.rows = 0
        self.total = nn.Buffer(torch.zeros(3))

    def forward(self, x: Tensor) -> Tensor:
        self.rows += x.shape[0]
        self.total += x.sum(0)
        return self.total / self.rows


@register_test_case(RowCounter, dynamic=[0])
def CountDynamicRows_basic(module: Any, tu: TestUtils) -> None:
    """The counter goes up by a size that is known only at run time."""
    for rows in (4, 2, 7):
        module(tu.rand(rows, 3))


class Latch(nn.Module):
    seen: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.seen = nn.Buffer(torch.zeros(8, dtype=torch.bool))

    def forward(self, x: Tensor) -> Tensor:
        self.seen |= x > 0.4
        return torch.where(self.seen, x, -x)


@register_test_case(Latch)
def FlagLatches_basic(module: Any, tu: TestUtils) -> None:
    """A flag that is set stays set."""
    three_calls(module, tu, 8)


class Toggle(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.on = nn.Buffer(torch.tensor(False))

    def forward(self, x: Tensor) -> Tensor:
        self.on.logical_not_()
        return x * self.on


@register_test_case(Toggle)
def FlagToggles_basic(module: Any, tu: TestUtils) -> None:
    """A single bool flips on each call."""
    three_calls(module, tu, 3)


class Baseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ready = nn.Buffer(torch.tensor(False))
        self.first = nn.Buffer(torch.zeros(3))

    def forward(self, x: Tensor) -> Tensor:
        self.first.copy_(torch.where(self.ready, self.first, x))
        self.ready.fill_(True)
        return x - self.first


@register_test_case(Baseline)
def FlagInitialisesOnce_basic(module: Any, tu: TestUtils) -> None:
    """The only value ever stored is True, but the first call must read False."""
    three_calls(module, tu, 3)


class PythonFlag(nn.Module):
    def __init__(self, branch: bool) -> None:
        super().__init__()
        self.branch, self.warm = branch, False

    def forward(self, x: Tensor) -> Tensor:
        y = (x * 2 if self.warm else x) if self.branch else x + x * self.warm
        self.warm = True
        return y


@register_test_case(PythonFlag, params={"factor": {"branch": False}, "branch": {"branch": True}})
def FlagInPython(module: Any, tu: TestUtils) -> None:
    """The first call must differ from the later ones."""
    three_calls(module, tu, 3)
