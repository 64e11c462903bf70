"""Faults that `e2e fuzz` found, one case for each."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, annotate_args, function_case, register_test_case

from .._inputs import ramp, values


@function_case(lambda tu: (ramp(2, 3), torch.zeros(2, 3, dtype=torch.bool)))
def AssignThroughEmptyMask_basic(x: Tensor, mask: Tensor) -> None:
    """A mask that selects nothing leaves no index to read."""
    x[mask] = 7


@function_case(lambda tu: (ramp(1, 1), torch.ones(1, 1, dtype=torch.bool)))
def AssignThroughUnitMask_basic(x: Tensor, mask: Tensor) -> None:
    """Dimensions of size one must not be folded out of the indices alone."""
    x[mask] = 7


@function_case(lambda tu: (ramp(3), tu.rand(3)))
def CopyArgument_basic(x: Tensor, y: Tensor) -> None:
    """The new value of one argument is another argument, with no operation in between."""
    x.copy_(y)


@function_case(lambda tu: ramp(3))
def CompareAfterFill_basic(x: Tensor) -> Tensor:
    """Folding the comparison must not read a float constant as an integer."""
    x.fill_(86)
    return x == 86


@function_case(lambda tu: (ramp(2, 4), values(0, 2)))
def IndexFill_basic(x: Tensor, columns: Tensor) -> None:
    """The operator needs a lowering or a decomposition."""
    x.index_fill_(1, columns, 7)


@function_case(lambda tu: ramp(1, 3))
def RollSingleRow_basic(x: Tensor) -> Tensor:
    """One of the two pieces that a roll joins is empty, and starts past the end."""
    return x.roll(1, 0)


@function_case(lambda tu: (ramp(2, 3), tu.rand(2, 3)))
@annotate_args([None, ([-1, 3], torch.float32, True), ([2, 3], torch.float32, True)])
def UpdateDynamicFromStatic_basic(x: Tensor, y: Tensor) -> None:
    """The other operand fixes the size, so the new value's type is not the argument's."""
    x.sub_(y)


@function_case(lambda tu: (ramp(4, 3), torch.tensor(9.0)), dynamic=[0])
def AssignDynamicDiagonal_basic(x: Tensor, v: Tensor) -> None:
    """The diagonal's length is the smaller of two sizes, one of them dynamic."""
    x.diagonal(-1)[1] = v


class Table(nn.Module):
    rows: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", ramp(1, 4))

    def forward(self, row: Tensor) -> Tensor:
        self.rows.copy_(row)
        return self.rows[:, 1:]


@register_test_case(Table)
def SliceAfterBroadcastCopy_basic(module: Any, tu: TestUtils) -> None:
    """The copy has its destination's rank, not its source's."""
    module(tu.rand(4))


@function_case(lambda tu: (ramp(1, 3, 3), tu.rand(1, 3, 3), tu.rand(1, 3)))
def AssignAfterCopy_basic(x: Tensor, y: Tensor, v: Tensor) -> None:
    """The copy's source must not get the later write."""
    x.copy_(y)
    x[:, :, 2] = v


@function_case(lambda tu: (ramp(3), values(1, 2)))
def ShiftThroughIndices_basic(x: Tensor, indices: Tensor) -> None:
    """The scatter must read the clone, not the elements that it has just written."""
    x[indices] = x[:2].clone()


@function_case(lambda tu: ramp(2, 2))
def RollTwice_basic(x: Tensor) -> Tensor:
    """The second roll slices what the first has joined."""
    return x.roll(1, 0).roll(1, 0)


class Refilled(nn.Module):
    column: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("column", ramp(3, 1))

    def forward(self) -> Tensor:
        return self.column.expand(2, 3, 1)

    def refill(self) -> None:
        self.column.fill_(88)


@register_test_case(Refilled)
def ExpandThenRefill_basic(module: Any, tu: TestUtils) -> None:
    """What is computed from state alone is no constant, if another method writes that state."""
    module()
    module.refill()
    module()
