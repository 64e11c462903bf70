"""Ordinary operators with an option or an operand that their lowering did not expect."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import ramp, values

aten = torch.ops.aten


@function_case(lambda tu: (ramp(2, 3), torch.tensor([[1, 0, 1]]), -ramp(1, 3) - 1))
def ScatterNegativeDim_basic(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    """A dimension may be counted from the end."""
    return (x + 1).scatter_reduce(-2, index, source, "sum")


@function_case(lambda tu: ramp(2, 3))
def PadNegative_basic(x: Tensor) -> Tensor:
    """A negative padding crops, so this shifts each row."""
    return F.pad(x, (-1, 1), value=0.5)


@function_case(lambda tu: (values(11.0, 11.0), values(-2.0, 3.0)))
def LeakyReluBackward_basic(grad: Tensor, x: Tensor) -> Any:
    """Below zero, it is the incoming gradient times the slope."""
    return aten.leaky_relu_backward(grad, x, 0.25, False)


@function_case(lambda tu: ramp(1, 1, 1, 5))
def UpsampleBackward_basic(grad: Tensor) -> Any:
    """Of four columns resized to five, the first was taken twice."""
    return aten.upsample_nearest2d_backward(grad, [1, 5], [1, 1, 1, 4])


@function_case(lambda tu: (torch.tensor(1.5), torch.tensor([[True]])))
def WhereSameValue_basic(x: Tensor, mask: Tensor) -> Tensor:
    """The mask chooses nothing here, but it still gives the result its shape."""
    return torch.where(mask, x, x)


@function_case(lambda tu: ramp(2, 3))
def RollFlattened_basic(x: Tensor) -> Tensor:
    """Without a dimension, the tensor is rolled as if it were flat."""
    return x.roll(1)


@function_case(lambda tu: values(5, -6))
def ShiftByNumber_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """The amount is a Python number, which is an overload of its own."""
    return x.bitwise_left_shift(2), x.bitwise_right_shift(1)


@function_case(lambda tu: values(5, -6))
def ShiftByNumber_right(x: Tensor) -> Tensor:
    """A refusal of the left shift would hide one of this."""
    return x.bitwise_right_shift(1)


@function_case(lambda tu: values(5.0, -7.0))
def FmodByNumber_basic(x: Tensor) -> Tensor:
    """The divisor is a Python number, which is an overload of its own."""
    return x.fmod(3)


@function_case(lambda tu: (ramp(2, 3), ramp(3, 2)))
def LerpTransposed_basic(x: Tensor, y: Tensor) -> Tensor:
    """PyTorch's decomposition ends with a copy into the strides of its operand."""
    return x.t().lerp(y, 0.25)


@function_case(lambda tu: (ramp(3), ramp(2, 3, 2)))
def VectorTimesBatch_basic(v: Tensor, x: Tensor) -> Tensor:
    """A vector on the left of a batch of matrices."""
    return v @ x


@function_case(lambda tu: (ramp(1, 2, 1) + 1, ramp(2, 1, 1) + 3))
def ConvTransposeGrouped_unit(x: Tensor, weight: Tensor) -> Tensor:
    """Each group has one channel of one element."""
    return F.conv_transpose1d(x, weight, dilation=2, groups=2)


@function_case(lambda tu: (torch.tensor(1), values(-1.5, 2.5)))
def ClampBroadcast_basic(x: Tensor, least: Tensor) -> Tensor:
    """The bound gives the result its shape and its dtype."""
    return x.clamp(min=least)


@function_case(lambda tu: ramp(1, 1, 2, 2))
def NearestExact_basic(x: Tensor) -> Tensor:
    """It picks other pixels than `nearest`, and is another operator."""
    return F.interpolate(x, size=(3, 3), mode="nearest-exact")


@function_case(lambda tu: ramp(1, 1, 4, 2))
def BilinearBackward_basic(grad: Tensor) -> Any:
    """Training any model that resizes needs this."""
    return aten.upsample_bilinear2d_backward(grad, [4, 2], [1, 1, 2, 1], False)


@function_case(lambda tu: values(-2.0, 3.0))
def RReluNegativeSlope_basic(x: Tensor) -> Tensor:
    """It is a choice by the sign of x, not a sum of a maximum and a minimum."""
    return F.rrelu(x, -0.5, -0.5)


@function_case(lambda tu: ramp(1, 1, 2, 2, 6))
def AvgPoolLeftOver_basic(x: Tensor) -> Tensor:
    """The last two columns are in no window."""
    return F.avg_pool3d(x, [2, 2, 4])


@function_case(lambda tu: values(10.0, 2.0))
def Log10_basic(x: Tensor) -> Tensor:
    """Generated code must not call a library that it is not linked with."""
    return x.log10()


@function_case(lambda tu: values(4, 9))
def IntegerToFractionalPower_basic(x: Tensor) -> Tensor:
    """The exponent makes the result a float."""
    return x**0.5


@function_case(lambda tu: (ramp(3), values(0, 0, 2), values(4.0, 8.0, 6.0)))
def ScatterMean_basic(x: Tensor, index: Tensor, source: Tensor) -> Tensor:
    """Two values and the one that was there are averaged."""
    return (x + 1).scatter_reduce(0, index, source, "mean")


@function_case(lambda tu: (ramp(2, 2), torch.tensor(1.5)))
def FminOfScalar_basic(x: Tensor, y: Tensor) -> Tensor:
    """The second operand has no dimension."""
    return x.fmin(y)


@function_case(lambda tu: (torch.tensor(-1.25), values(0.5)))
def PreluOfScalar_basic(x: Tensor, slope: Tensor) -> Tensor:
    """The slope has a dimension, and the result has none."""
    return F.prelu(x, slope)


@function_case(lambda tu: (values(3.0, 5.0), values(-2.0, 1.0)))
def HardshrinkBackward_basic(grad: Tensor, x: Tensor) -> Any:
    """The gradient passes only outside the band."""
    return aten.hardshrink_backward(grad, x, 1.5)


@function_case(lambda tu: (values(3.0, 5.0), values(-2.0, 0.25)))
def SoftshrinkBackward_basic(grad: Tensor, x: Tensor) -> Any:
    """The gradient passes only outside the band."""
    return aten.softshrink_backward(grad, x, 0.5)


@function_case(lambda tu: (ramp(2), ramp(3, 2)))
def LerpBroadcast_basic(start: Tensor, end: Tensor) -> Tensor:
    """The end gives the result its shape."""
    return start.lerp(end, 0.25)


@function_case(lambda tu: (values(1, 2)[:, None], values(0, 1, 2)))
def ShiftBroadcast_basic(x: Tensor, amounts: Tensor) -> Tensor:
    """Each operand gives the result one of its sizes."""
    return x.bitwise_left_shift(amounts)


@function_case(lambda tu: (values(3.0, 5.0), values(0.0, 1.0)))
def HardtanhBackward_bound(grad: Tensor, x: Tensor) -> Any:
    """At a bound, no gradient passes. ReLU6 meets that wherever its operand is 0."""
    return aten.hardtanh_backward(grad, x, 0, 6)


@function_case(lambda tu: (-ramp(2, 3), values(2, 0)))
def NllLossPerSample_basic(x: Tensor, labels: Tensor) -> Tensor:
    """Without a reduction, there is a loss for each sample."""
    return F.nll_loss(x, labels, reduction="none")


@function_case(lambda tu: (values(1.0, 2.0), values(3.0, 5.0)))
def WriteAfterLoss_basic(x: Tensor, target: Tensor) -> Tensor:
    """A loss broadcasts its operands first. What that gives is still the argument."""
    loss = F.mse_loss(x, target)
    target.add_(1)
    return loss


@function_case(lambda tu: values(3.0).view(1, 1, 1))
def AvgPoolPastEnd_basic(x: Tensor) -> Tensor:
    """The part of a window that hangs over the end is not padding, and is not counted."""
    return F.avg_pool1d(x, 3, ceil_mode=True)


@function_case(lambda tu: ramp(3))
def VarianceCorrection_large(x: Tensor) -> Tensor:
    """With no degree of freedom left, it is infinite."""
    return x.var(correction=5)


@function_case(lambda tu: ramp(1, 4, 2))
def Fold_basic(columns: Tensor) -> Tensor:
    """It is the backward pass of `unfold`."""
    return F.fold(columns, (2, 4), 2, stride=2)


@function_case(lambda tu: ramp(3))
def RollPastEnd_basic(x: Tensor) -> Tensor:
    """A shift by more than the size goes round."""
    return x.roll(4, 0)


@function_case(lambda tu: (torch.tensor(2.0), values(0.5, 3.0), values(0.0, 1.0)))
def SmoothL1Backward_basic(grad: Tensor, x: Tensor, target: Tensor) -> Any:
    """One difference is on the parabola, and one on the line."""
    return aten.smooth_l1_loss_backward(grad, x, target, 1, 1.0)


@function_case(lambda tu: ramp(3, 1, 1) > 0)
def SliceOfBools_stepped(x: Tensor) -> Tensor:
    """The slice takes all there is, though it has a step."""
    return x[:, :, ::2]


@function_case(lambda tu: values(3, 2, dtype=torch.int16))
def PowerOfInt16_basic(x: Tensor) -> Tensor:
    """The result is a float."""
    return x**1.5


@function_case(lambda tu: ramp(3, 1, 1))
def UnfoldBackward_oneWindow(gradient: Tensor) -> Any:
    """The step is longer than the dimension."""
    return torch.ops.aten.unfold_backward(gradient, [3, 1], 1, 1, 2)
