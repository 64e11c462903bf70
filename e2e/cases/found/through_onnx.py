"""Operators that lose something when they are written as ONNX, or are read from it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import ramp, values
from ..dense.quantised import operators

UNWRITTEN: dict[str, Callable[[Tensor], Any]] = {
    "copysign": lambda x: x.copysign(-x),
    "fmin": lambda x: x.fmin(-x),
    "fmax": lambda x: x.fmax(-x),
    "hypot": lambda x: x.hypot(-x),
    "kthvalue": lambda x: x.kthvalue(2).values,
    "cumprod": lambda x: x.cumprod(2),
    "cummax": lambda x: x.cummax(2).values,
    "stableSort": lambda x: x.sort(stable=True).values,
    "adaptiveMaxPool": lambda x: F.adaptive_max_pool2d(x, 2),
    "siluBackward": lambda x: torch.ops.aten.silu_backward(x, x),
    "avgPoolBackward": lambda x: torch.ops.aten.avg_pool2d_backward(
        x, x, [1, 1], [1, 1], [0, 0], False, True, None
    ),
}


@function_case(lambda tu: ramp(1, 4, 1, 2))
def PixelShuffle_basic(x: Tensor) -> Tensor:
    """Each pixel becomes a square, from its four channels."""
    return F.pixel_shuffle(x, 2)


@function_case(lambda tu: values(1.0, 1.0, dtype=torch.float64))
def VectorNorm_f64(x: Tensor) -> Any:
    """The root of 2 needs all its digits."""
    return torch.linalg.vector_norm(x)


@function_case(lambda tu: values(1.0, 1e-8))
def MeanAsWider_basic(x: Tensor) -> Tensor:
    """The values are widened before they are added."""
    return x.mean(0, dtype=torch.float64)


@function_case(lambda tu: values(1.0, 2.0).bfloat16())
def AmaxOfNarrow_bf16(x: Tensor) -> Tensor:
    """The result has the dtype of the operand."""
    return x.amax(0)


@function_case(lambda tu: values(0, 2**41))
def HardtanhLarge_basic(x: Tensor) -> Tensor:
    """The upper bound is an integer that f32 cannot hold."""
    return F.hardtanh(x, 1, 2**40 + 1)


@function_case(lambda tu: (ramp(2, 3), ramp(3)))
def CopyBroadcast_basic(x: Tensor, row: Tensor) -> Any:
    """This is what export makes of `x.copy_(row)`."""
    return torch.ops.aten.copy(x, row)


@function_case(lambda tu: values(1.0, torch.nan, 3.0, 4.0).view(2, 2))
def DiagonalBesideNan_basic(x: Tensor) -> Tensor:
    """What lies off the diagonal is not read, and so is not multiplied by zero."""
    return x.diagonal()


@function_case(lambda tu: ramp(1, 1, 2, 2))
def AvgPoolDivisor_basic(x: Tensor) -> Tensor:
    """With a divisor of 1, it is the sum."""
    return F.avg_pool2d(x, 2, divisor_override=1)


@function_case(lambda tu: (ramp(1, 2, 1) + 1, ramp(1, 2, 1) - 3))
def CosineOfOneFeature_basic(x: Tensor, y: Tensor) -> Tensor:
    """Each norm is over a dimension of size 1."""
    return F.cosine_similarity(x, y, 2)


@function_case(lambda tu: values(5, -6))
def CastToInt16_basic(x: Tensor) -> Tensor:
    """It is the rarest of the integer dtypes."""
    return x.short()


@function_case(lambda tu: ramp(1, 1, 4))
def MaxPoolWideStride_basic(x: Tensor) -> Tensor:
    """The stride is longer than the window, and the last padding is in none."""
    return F.max_pool1d(x.mT, 2, stride=3, padding=1)


@function_case(lambda tu: ramp(1, 1, 2, 2).half())
def Bicubic_f16(x: Tensor) -> Tensor:
    """The weights of the four neighbours must have the dtype of the image."""
    return F.interpolate(x, scale_factor=2, mode="bicubic")


@function_case(lambda tu: values(100.0, 1.0))
def QuantiseNarrowRange_basic(x: Tensor) -> Any:
    """The range is narrower than that of the dtype."""
    return operators().quantize_per_tensor(x, 1.0, 0, -8, 7, torch.int8)


@function_case(lambda tu: (values(3, 4, dtype=torch.int8), values(0.5, 2.0), values(0, 1)))
def DequantiseChannels_basic(q: Tensor, scales: Tensor, zeros: Tensor) -> Any:
    """Each channel has a scale and a zero of its own. Their axis is counted from the end."""
    return operators().dequantize_per_channel(q, scales, zeros, -1, -128, 127, torch.int8)


@function_case(lambda tu: torch.tensor(-1.0))
def SignBitOfScalar_basic(x: Tensor) -> Tensor:
    """The result has no dimension either."""
    return x.signbit()


@function_case(lambda tu: ramp(2, 3), dynamic=[0, 1])
def DynamicUnbind_basic(x: Tensor) -> Tensor:
    """ONNX has a sequence for this."""
    return x.unbind(1)[1]


@function_case(lambda tu: ramp(1, 2, 3) - 2, params={n: {"f": f} for n, f in UNWRITTEN.items()})
def NotInOnnx(x: Tensor, f: Callable[[Tensor], Any]) -> Any:
    """ONNX has no operator for these, so an exporter must compose them."""
    return f(x)


@function_case(lambda tu: ramp(2, 5))
def AssignOneElement_basic(x: Tensor) -> None:
    """It becomes two scatters, with small constants of two dtypes."""
    x[1, 1] = 99


@function_case(lambda tu: values(0.5, -2.0, dtype=torch.float64))
def TanhOfDoubles_basic(x: Tensor) -> Tensor:
    """A runtime without a C library needs an approximation for f64 too."""
    return x.tanh()


@function_case(lambda tu: values(3, -4, dtype=torch.int32))
def SquareOfIntegers_basic(x: Tensor) -> Tensor:
    """It is written as a power."""
    return x.square()


@function_case(lambda tu: ramp(1, 1, 5, 5))
def MaxPoolIndices_ceil(x: Tensor) -> Any:
    """A last window that would start in the padding is left out."""
    return F.max_pool2d(x, 3, 3, 1, ceil_mode=True, return_indices=True)[1]
