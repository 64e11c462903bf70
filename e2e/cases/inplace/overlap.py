"""Writes whose source is in the same tensor, and snapshots taken before a write."""

import torch
from torch import Tensor

from e2e import function_case

from .._inputs import ramp, values


@function_case(lambda tu: ramp(2, 4), tier="smoke")
def ShiftColumns_basic(x: Tensor) -> None:
    """The clone makes the shift safe; without it each column copies the one just written."""
    x[:, 1:] = x[:, :-1].clone()


@function_case(lambda tu: ramp(4, 2))
def ShiftRows_basic(x: Tensor) -> None:
    """Source and destination are contiguous ranges that overlap."""
    x[1:] = x[:-1].clone()


@function_case(lambda tu: ramp(2, 5))
def ShiftLeft_basic(x: Tensor) -> None:
    """The direction in which copying forward is harmless."""
    x[:, :-1] = x[:, 1:].clone()


@function_case(lambda tu: ramp(3, 4))
def SwapRows_basic(x: Tensor) -> None:
    """The saved row must be the one from before the first assignment."""
    first = x[0].clone()
    x[0] = x[2]
    x[2] = first


@function_case(lambda tu: ramp(4, 4))
def TransposeInPlace_basic(x: Tensor) -> None:
    """Every element off the diagonal is read after its partner could have been written."""
    x.copy_(x.t().clone())


@function_case(lambda tu: ramp(7))
def ReverseInPlace_basic(x: Tensor) -> None:
    """Fusing the flip into the write would mirror one half."""
    x.copy_(x.flip(0))


@function_case(lambda tu: tu.rand(8))
def SmoothInPlace_basic(x: Tensor) -> None:
    """Both neighbours are read from before the write."""
    x[1:-1] = (x[:-2] + x[2:]) / 2


@function_case(lambda tu: tu.rand(3, 4))
def SubtractFirstRow_basic(x: Tensor) -> None:
    """The first row becomes zero, and the later rows must not see that."""
    x -= x[0].clone()


@function_case(lambda tu: (tu.rand(4, 4), tu.rand(4, 4)))
def MatmulInPlace_basic(x: Tensor, w: Tensor) -> None:
    """The product must not be accumulated in the memory that it is read from."""
    x.copy_(x @ w)


@function_case(lambda tu: tu.rand(5))
def RunningSum_basic(x: Tensor) -> None:
    """Here each step must see the one before."""
    for i in range(1, 5):
        x[i] += x[i - 1]


@function_case(lambda tu: (ramp(3), values(9.0)), tier="smoke")
def SnapshotBeforeWrite_basic(x: Tensor, v: Tensor) -> Tensor:
    """The clone must keep the old values."""
    old = x.clone()
    x[1:2] = v
    return old


@function_case(lambda tu: tu.rand(2, 3))
def SnapshotBetweenWrites_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each clone holds the tensor at another moment."""
    first = x.clone()
    x.mul_(3)
    second = x.clone()
    x.sub_(1)
    return first, second


@function_case(lambda tu: (tu.rand(3, 4), tu.rand(4)))
def SumBeforeAndAfterWrite_basic(x: Tensor, y: Tensor) -> Tensor:
    """The two sums look like a common subexpression, and are not."""
    before = x.sum(0)
    x[1] = y
    return torch.stack([before, x.sum(0)])


@function_case(lambda tu: (tu.rand(3), tu.rand(3)))
def SwapArguments_basic(x: Tensor, y: Tensor) -> None:
    """Each argument's new value is the other's old one."""
    old = x.clone()
    x.copy_(y)
    y.copy_(old)
