"""Writes to tensors whose sizes are known only at run time."""

from torch import Tensor

from e2e import function_case

from .._inputs import ramp, values

ROWS = [lambda tu: ramp(4, 3), lambda tu: ramp(7, 5), lambda tu: ramp(3, 2)]


@function_case(*ROWS, dynamic=[0, 1], tier="smoke")
def DynamicScale_basic(x: Tensor) -> Tensor:
    """All of each shape is written, not as much as the first one had."""
    x.mul_(1.5)
    return x.sum(0)


@function_case(*ROWS, dynamic=[0, 1])
def DynamicLastRow_basic(x: Tensor) -> None:
    """Which row is the last changes from call to call."""
    x[-1] = 0.5


@function_case(*ROWS, dynamic=[0, 1])
def DynamicStep_basic(x: Tensor) -> None:
    """The number of rows in the slice is rounded up."""
    x[::2] += 100


@function_case(*ROWS, dynamic=[0, 1])
def DynamicHalf_basic(x: Tensor) -> Tensor:
    """The slice's bound is computed from a size."""
    y = x + 1
    y[x.shape[0] // 2 :] *= -1
    return y


@function_case(*ROWS, dynamic=[0, 1])
def DynamicMask_basic(x: Tensor) -> None:
    """The mask has the dynamic shape too."""
    x.masked_fill_(x > 3, -1)


@function_case(
    lambda tu: (tu.rand(5, 3), values(0, 4), tu.rand(2, 3)),
    lambda tu: (tu.rand(8, 3), values(7, 1, 7, 2), tu.rand(4, 3)),
    dynamic=[0],
)
def DynamicIndexAdd_basic(x: Tensor, i: Tensor, v: Tensor) -> None:
    """The number of indices changes, apart from the number of rows."""
    x.index_add_(0, i, v)
