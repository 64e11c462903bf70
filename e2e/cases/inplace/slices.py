"""Assignment into slices."""

import torch
from torch import Tensor

from e2e import function_case

from .._inputs import ramp, values


@function_case(
    lambda tu: (tu.rand(3, 224, 224), tu.rand(224, 224)), tier="smoke", tags=["founding"]
)
def SliceAssign_basic(x: Tensor, y: Tensor) -> Tensor:
    """The sum must see the write, the caller must see it in x, and y must be untouched."""
    x[0, :, :] = y
    return x.sum()


@function_case(lambda tu: (ramp(4), values(9.0)), tier="smoke")
def CloneThenAssign_basic(x: Tensor, v: Tensor) -> Tensor:
    """A clone that is folded away turns the write into one to the argument."""
    y = x.clone()
    y[1:2] = v
    return y


@function_case(lambda tu: (ramp(4, 6), tu.rand(4)))
def AssignLastColumn_basic(x: Tensor, y: Tensor) -> Tensor:
    """A negative index must count from the end of the row."""
    z = x.clone()
    z[:, -1] = y
    return z


@function_case(lambda tu: (ramp(4), values(-1), values(9.0)))
def IndexPutNegative_basic(x: Tensor, i: Tensor, v: Tensor) -> Tensor:
    """A negative value in an index tensor must wrap, not reach before the buffer."""
    return x.index_put((i,), v)


@function_case(lambda tu: tu.rand(4, 6, low=-1), tier="smoke")
def MaskAssign_basic(x: Tensor) -> Tensor:
    """The mask is computed from the very tensor that it then writes to."""
    z = x.clone()
    z[z > 0] = 0
    return z


@function_case(lambda tu: (ramp(5, 4), tu.rand(2, 4)), tier="smoke")
def AssignRows_basic(x: Tensor, y: Tensor) -> Tensor:
    """Rows 1 and 2 of the result, and no others, come from y."""
    z = x * 2
    z[1:3] = y
    return z


@function_case(lambda tu: (tu.rand(6), tu.rand(3)))
def AssignPastTheEnd_basic(x: Tensor, y: Tensor) -> None:
    """A slice's end is clamped to the size."""
    x[3:100] = y


@function_case(lambda tu: (tu.rand(6, 2), tu.rand(2, 2)))
def AssignNegativeBounds_basic(x: Tensor, y: Tensor) -> None:
    """Both bounds count from the end."""
    x[-3:-1] = y


@function_case(lambda tu: (tu.randint(3, 4), tu.rand(4, low=-5, high=5)))
def AssignConverts_basic(x: Tensor, y: Tensor) -> None:
    """Floats assigned to integers are truncated toward zero."""
    x[1] = y


@function_case(lambda tu: (tu.rand(5, 5), tu.rand(3)))
def AssignTwice_basic(x: Tensor, y: Tensor) -> None:
    """Where two writes cross, the later one wins."""
    x[2, 1:4] = y
    x[1:4, 2] = -y


@function_case(lambda tu: (tu.rand(4, 3), values(1, 3, 1, 1), tu.rand(4, 3)), tier="smoke")
def AccumulateRepeats_basic(x: Tensor, i: Tensor, v: Tensor) -> Tensor:
    """Each of three contributions to row 1 must be added, not only the last."""
    return (x * 2).index_put_((i,), v, accumulate=True)


@function_case(lambda tu: (tu.rand(4, 5), values(0, 3, 2), values(4, 1, 1), tu.rand(3)))
def AssignPoints_basic(x: Tensor, rows: Tensor, columns: Tensor, v: Tensor) -> None:
    """Two index tensors pair up; they do not span a grid."""
    x[rows, columns] = v


@function_case(lambda tu: (tu.rand(3, 4) < 0.5, tu.rand(4) < 0.5))
def AssignBools_basic(x: Tensor, y: Tensor) -> None:
    """Bools are bits in the IR and bytes in memory."""
    x[1] = ~y


@function_case(
    lambda tu, dtype: (tu.rand(3, 4, high=250).to(dtype), tu.rand(2, high=250).to(dtype)),
    params={"u8": {"dtype": torch.uint8}, "bf16": {"dtype": torch.bfloat16}},
)
def AssignNarrow(x: Tensor, y: Tensor) -> None:
    """Elements narrower than a word must not clobber their neighbours."""
    x[1, 1:3] = y
