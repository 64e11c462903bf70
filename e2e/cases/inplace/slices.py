"""Assignment into slices."""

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
