"""Numbers that are narrowed, widened or cancelled on their way through a lowering."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import ramp, values


@function_case(lambda tu: values(0.1, 0.5))
def CompareWithNumber_basic(x: Tensor) -> Tensor:
    """The number is rounded to f32, as the tensor's 0.1 was."""
    return x == 0.1


@function_case(lambda tu: values(0.1, 0.5, dtype=torch.float64))
def SubtractFromNumber_f64(x: Tensor) -> Tensor:
    """The number keeps all its digits beside an f64 tensor."""
    return 0.1 - x


@function_case(lambda tu: values(16777217))
def NegateLarge_basic(x: Tensor) -> Tensor:
    """This is the first integer that f32 cannot hold."""
    return -x


@function_case(lambda tu: values(1e-6))
def NearZero_expm1(x: Tensor) -> tuple[Tensor, Tensor]:
    """These two exist to be precise here."""
    return x.expm1(), x.log1p()


@function_case(lambda tu: values(1e-6))
def NearZero_tanh(x: Tensor) -> Tensor:
    """As a quotient of exponentials, it cancels."""
    return x.tanh()


@function_case(lambda tu: values(1e-6))
def NearZero_sinh(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each is about x, but its textbook formula goes through numbers near 1."""
    return x.sinh(), x.asinh(), x.atanh()


@function_case(lambda tu: values(-2.0, 1.0))
def TanhGelu_basic(x: Tensor) -> Tensor:
    """The root of 2/pi in it is 0.79788."""
    return F.gelu(x, approximate="tanh")


@function_case(lambda tu: values(0.5, 1.0))
def PowWideExponent_basic(x: Tensor) -> Tensor:
    """Cut to 32 bits, this exponent is 1."""
    return x ** (2**32 + 1)


@function_case(lambda tu: ramp(1, 1, 2, 3).double() / 7)
def Attention_f64(x: Tensor) -> Tensor:
    """The scale is one over the root of 3, and needs all its digits."""
    return F.scaled_dot_product_attention(x, x, x)


@function_case(lambda tu: values(-20.0, 0.5))
def SigmoidTail_basic(x: Tensor) -> Tensor:
    """A loss takes the logarithm of this, so it must not be 0."""
    return x.sigmoid()


@function_case(lambda tu: values(-2.75, 1.75))
def FloatToLong_basic(x: Tensor) -> Tensor:
    """The fraction is cut off, not rounded."""
    return x.long()


@function_case(lambda tu: ramp(3))
def CompareOnes_basic(x: Tensor) -> Tensor:
    """A constant of floats meets an integer, and the compiler works out the answer itself."""
    return torch.ones_like(x)[None] == 1


@function_case(lambda tu: values(4.5))
def ErfcTail_basic(x: Tensor) -> Tensor:
    """It exists to be precise where `1 - erf(x)` is 0."""
    return x.erfc()


@function_case(lambda tu: tu.rand(2, 4096, low=0.5).half())
def RmsNormLong_f16(x: Tensor) -> Tensor:
    """The squares must be added up in f32: in f16, a sum of over 2,048 stops growing."""
    return F.rms_norm(x, [4096])
