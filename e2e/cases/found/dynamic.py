"""Operators that fail only beside a dynamic size."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import ramp


@function_case(lambda tu: ramp(2, 3, 7), dynamic=[0, 2])
def DynamicRegroup_basic(x: Tensor) -> Tensor:
    """The rows of the result cut across a static size that lies between two dynamic ones."""
    return x.reshape(21, -1)


@function_case(lambda tu: ramp(4), dynamic=[0])
def DynamicChunk_basic(x: Tensor) -> Tensor:
    """The length of each piece is computed from the size."""
    return x.chunk(2)[-1]


@function_case(lambda tu: ramp(1, 1, 3, 4) / 12, dynamic=[2, 3])
def DynamicAttention_width(x: Tensor) -> Tensor:
    """The scale is the root of a size."""
    return F.scaled_dot_product_attention(x, x, x)


@function_case(lambda tu: tu.rand(1, 1, 2, 17), dynamic=[3])
def DynamicAttention_wide(x: Tensor) -> Tensor:
    """Each score sums over a dynamic size that is longer than a tile."""
    return F.scaled_dot_product_attention(x, x, x)


@function_case(lambda tu: (ramp(1, 1, 6, 4), ramp(2, 1, 3, 3)), dynamic=[2])
def DynamicConvolution_strided(x: Tensor, weight: Tensor) -> Tensor:
    """The height is dynamic, and is divided by the stride."""
    return F.conv2d(x, weight, stride=3)


@function_case(lambda tu: ramp(3, 2), dynamic=[0])
def DynamicHalfTurn_basic(x: Tensor) -> Tensor:
    """It is two flips."""
    return x.rot90(2)


@function_case(lambda tu: ramp(2, 3), dynamic=[0, 1])
def DynamicTranspose_besideSlice(x: Tensor) -> tuple[Tensor, Tensor]:
    """The slice tells export that there are just two rows."""
    return x.t(), x[1:, 0]


@function_case(lambda tu: ramp(3, 3), dynamic=[0, 1])
def DynamicFlatten_toRow(x: Tensor) -> tuple[Tensor, Tensor]:
    """All goes into one row, beside another use of the operand."""
    return x.view(1, -1), x + 1


@function_case(lambda tu: ramp(1, 1, 4), lambda tu: ramp(1, 1, 5), dynamic=[2])
def DynamicAdaptivePool_basic(x: Tensor) -> Tensor:
    """The first size is a multiple of the result's, and the second is not."""
    return F.adaptive_avg_pool1d(x, 2)


@function_case(lambda tu: (ramp(1, 1), ramp(1, 2)), dynamic=[1])
def DynamicFmax_broadcast(x: Tensor, y: Tensor) -> Tensor:
    """The result has the dynamic size of the second operand."""
    return x.fmax(y)


@function_case(lambda tu: ramp(3, 2), lambda tu: ramp(4, 2), dynamic=[0])
def DynamicUnbind_written(x: Tensor) -> Tensor:
    """Putting the column back must not fix the number of rows."""
    y = x + 1
    y.unbind(1)[1].add_(7)
    return y


@function_case(lambda tu: ramp(3, 2, 3) + 1, dynamic=[0, 2])
def DynamicProduct_basic(x: Tensor) -> Tensor:
    """The dimension that goes lies between two dynamic ones."""
    return x.prod(1)


@function_case(lambda tu: ramp(2, 3, 2, 5), dynamic=[0, 2])
def DynamicFlatten_threeOfFour(x: Tensor) -> Tensor:
    """A static size is merged with the dynamic ones on both sides of it."""
    return x.flatten(0, 2)


@function_case(lambda tu: ramp(2, 3), dynamic=[0])
def DynamicPixelShuffle_basic(x: Tensor) -> Tensor:
    """The channels are twice a dynamic size."""
    return F.pixel_shuffle(torch.cat([x, x])[None, :, None], 2)


@function_case(lambda tu: ramp(3, 2, 3), dynamic=[0, 2])
def DynamicSoftmax_besideMaximum(x: Tensor) -> tuple[Tensor, Tensor]:
    """Two reductions along one dynamic size share an operand."""
    y = -x
    return (-y).softmax(0).sum(), y.amax(0, keepdim=True)


@function_case(lambda tu: ramp(2, 3, 4), dynamic=[0, 1])
def DynamicLinear_basic(x: Tensor) -> Tensor:
    """The batch and the sequence are merged for the product, and are then split again."""
    return F.linear(x, torch.ones(5, 4))


@function_case(lambda tu: ramp(1, 1, 3), dynamic=[2])
def DynamicReflection_basic(x: Tensor) -> Tensor:
    """The places to read are computed from the size."""
    return F.pad(x, (1, 2), "reflect")
