"""Operators that are right alone, and wrong once a compiler has fused them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import ramp, values


@function_case(lambda tu: (ramp(3), ramp(4, 3), ramp(4)))
def LinearOfExpanded_basic(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Both rows of the operand are the same memory."""
    return F.linear(x.expand(2, 3), weight, bias)


@function_case(lambda tu: ramp(2, 4, 1))
def PooledThenPermuted_basic(x: Tensor) -> Tensor:
    """The pooling has two results inside, a sum and a count."""
    return F.adaptive_avg_pool1d(x, 1).permute(2, 1, 0)


@function_case(lambda tu: tu.rand(65, 65) + 1)
def SoftmaxOfResult_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """The operand of the softmax is returned too."""
    y = x.expm1()
    return y, y.softmax(1)


@function_case(lambda tu: ramp(2, 2))
def SoftmaxOfLayerNorm_basic(x: Tensor) -> tuple[Any, Tensor]:
    """The mean is returned too, as in a training step."""
    y, mean, _ = torch.native_layer_norm(x, [2], None, None, 1e-5)
    return mean, y.softmax(1)


@function_case(lambda tu: (values(1.75, -1.0, 1.0), values(0, 2, 4, 8, 1, 3, 7, 5, 6)))
def IndexCopyOwnValues_basic(x: Tensor, index: Tensor) -> Tensor:
    """The operand and the source of the scatter come from one broadcast."""
    y = x.repeat_interleave(3, 0)
    return y.index_copy_(0, index, y.clone())


@function_case(lambda tu: (ramp(4), ramp(1, 4)))
def LastTimesMatrix_basic(x: Tensor, w: Tensor) -> Tensor:
    """A slice of one element gains a dimension."""
    return x[-1:].unsqueeze(0).mm(w)


@function_case(lambda tu: (ramp(2, 3) > 2, ramp(3)))
def WhereOfSame_broadcast(mask: Tensor, x: Tensor) -> Tensor:
    """Both choices are one tensor, but the result has the shape of the mask."""
    return torch.where(mask, x, x)


@function_case(lambda tu: (ramp(2, 1, 2) + 21, ramp(1, 2) + 1, ramp(1, 2) + 11))
def ReadBeforeWrite_local(x: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
    """A maximum is taken between two writes, beside a slice that has nothing to do with them."""
    y = x.remainder(1)
    y[1, -1:, :2] = first
    largest = y.amax([2], keepdim=True)
    y[0] = second
    return y, largest, x[:, :, 1:2]
