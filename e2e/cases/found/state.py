"""Buffers that are read, viewed and written in an order that a compiler does not keep."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, register_test_case

from .._inputs import ramp


class Holder(nn.Module):
    state: Tensor

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.register_buffer("state", ramp(*sizes) / 4 + 1)


class ReadThenWritten(Holder):
    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        scaled = y * self.state
        self.state[0] = 99
        return scaled, F.adaptive_avg_pool1d(x, 3)


@register_test_case(lambda: ReadThenWritten(2, 1))
def ReadBeforeWrite_besidePooling(module: Any, tu: TestUtils) -> None:
    """Unrelated work must not move a read of the state past the write."""
    module(ramp(1, 2, 1), torch.full((1, 1, 1), 21.0))


class ReadAndCleared(Holder):
    def forward(self) -> Tensor:
        return F.gelu(self.state, approximate="tanh")

    def clear(self) -> None:
        self.state.zero_()


@register_test_case(lambda: ReadAndCleared(1, 4, 1, 33))
def HoistedBesideState_basic(module: Any, tu: TestUtils) -> None:
    """Constant parts of a function are computed once, when the module is loaded."""
    module()
    module.clear()


class ViewedThenRebound(Holder):
    def forward(self, x: Tensor) -> Tensor:
        last = self.state[1]
        self.state = self.state + x
        return last


@register_test_case(lambda: ViewedThenRebound(2, 3))
def ViewOfReboundState_basic(module: Any, tu: TestUtils) -> None:
    """The view is of the old tensor, which an assignment leaves as it was."""
    module(ramp(3) + 1)


class WrittenThenRebound(Holder):
    def forward(self, x: Tensor) -> None:
        self.state.add_(x)
        self.state = self.state * 2


@register_test_case(lambda: WrittenThenRebound(3))
def WriteThenRebindState_basic(module: Any, tu: TestUtils) -> None:
    """The tensor that was written to is then dropped."""
    module(ramp(3))
    module(ramp(3))


class ClearedThenNegated(Holder):
    def forward(self) -> Tensor:
        return self.state.zero_().flatten(0, 1).neg_()


@register_test_case(lambda: ClearedThenNegated(3, 5, 5, 3))
def ConstantStateReturned_basic(module: Any, tu: TestUtils) -> None:
    """The new state is a constant, and is returned too."""
    module()
