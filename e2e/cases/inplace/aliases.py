"""Several names for the same memory: views made inside a call, and arguments that share it."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case

from .._inputs import ramp


@function_case(lambda tu: tu.rand(4, 4))
def TwoViews_crossing(x: Tensor) -> Tensor:
    """The column was taken before the row was written, and must show the write."""
    row, column = x[1], x[:, 2]
    row.mul_(3)
    return column + 1


@function_case(lambda tu: tu.rand(2, 6))
def TwoViews_reshaped(x: Tensor) -> Tensor:
    """Writes through two shapes of one temporary must add up."""
    y = x + 1
    y.view(3, 4)[1].add_(5)
    y.view(12)[3:6].mul_(2)
    return y


@function_case(lambda tu: tu.rand(6, 2))
def TwoViews_chunks(x: Tensor) -> None:
    """Each chunk is a view, though one operator made them all."""
    first, second, third = x.chunk(3)
    first.add_(third)
    second.neg_()


@function_case(lambda tu: tu.rand(1, 3))
def TwoViews_expanded(x: Tensor) -> Tensor:
    """A write to the base shows in every row of its expansion."""
    wide = x.expand(4, 3)
    x.add_(1)
    return wide * 2


@function_case(lambda tu: tu.rand(3, 4))
def TwoViews_copied(x: Tensor) -> Tensor:
    """Reshaping a transpose copies, so this write must not reach x."""
    flat = x.t().reshape(-1)
    flat.add_(1)
    return flat


@function_case(lambda tu: tu.rand(3, 4))
def ReturnViewOfWritten_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """One result is the argument itself, and the other a view of it."""
    x.add_(1)
    return x, x[1]


class AddThenRead(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        a.add_(1)
        return b * 2


@register_test_case(AddThenRead, tier="smoke")
def PassedTwice_basic(module: Any, tu: TestUtils) -> None:
    """With one tensor for both, b must show the write to a; with two, it must not."""
    x = tu.rand(4)
    module(x, x)
    module(tu.rand(4), tu.rand(4))


@register_test_case(AddThenRead, without=["aliases-from-base"], tags=["twin"])
def PassedTwice_unhelped(module: Any, tu: TestUtils) -> None:
    """Export is given the one tensor for both arguments."""
    x = tu.rand(4)
    module(x, x)


@register_test_case(AddThenRead)
def PassedViews_overlapping(module: Any, tu: TestUtils) -> None:
    """Only the part of b that overlaps a is changed."""
    x = ramp(6)
    module(x[:4], x[2:])


@register_test_case(AddThenRead)
def PassedViews_withBase(module: Any, tu: TestUtils) -> None:
    """One argument is a column of the other."""
    x = ramp(3, 4)
    module(x[:, 1], x)


@register_test_case(AddThenRead)
def PassedViews_strided(module: Any, tu: TestUtils) -> None:
    """The argument that is written is not contiguous."""
    module(ramp(3, 4).t(), tu.rand(2))


@function_case(lambda tu: (tu.rand(3), tu.rand(3), torch.zeros(3)))
def OutArgument_basic(x: Tensor, y: Tensor, out: Tensor) -> None:
    """`out=` writes to an argument whose old value is never read."""
    torch.add(x, y, out=out)
