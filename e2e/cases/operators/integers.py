"""Integer arithmetic. MLIR's integers have no sign, and floats cannot hold them all."""

import torch
from torch import Tensor

from e2e import function_case

from .._inputs import values


@function_case(lambda tu: values(200, dtype=torch.uint8), tier="smoke")
def Uint8Divide_basic(x: Tensor) -> Tensor:
    """Read as signed, 200 is -56."""
    return x / 255


@function_case(lambda tu: values(200, dtype=torch.uint8))
def Uint8Sum_basic(x: Tensor) -> Tensor:
    """Widening to int64 must not extend a sign."""
    return x.sum()


@function_case(lambda tu: values(200, 7, dtype=torch.uint8))
def Uint8Wrap_basic(x: Tensor) -> Tensor:
    """Arithmetic with Python numbers stays in uint8, and wraps."""
    return x * 3 + 1


@function_case(lambda tu: (values(16777217), values(1)))
def FloorDivideLarge_basic(a: Tensor, b: Tensor) -> Tensor:
    """This is the first integer that f32 cannot hold."""
    return a // b


@function_case(lambda tu: (values(16777217), values(1), values(1.0, dtype=torch.float64)))
def FloorDivideLarge_withF64(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """Integers are divided by way of f64. With an f64 tensor beside them, IREE keeps that."""
    return a // b, c + 1


@function_case(lambda tu: (values(7, -7, 7, -7), values(2, 2, -2, -2)))
def FloorDivideSigns_basic(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The quotient is rounded down, and the remainder has the divisor's sign."""
    return a // b, a % b


@function_case(
    lambda tu: (values(-8, -1, 8, dtype=torch.int32), values(1, 3, 2, dtype=torch.int32))
)
def ShiftRightNegative_basic(a: Tensor, b: Tensor) -> Tensor:
    """The shift is arithmetic."""
    return a >> b


@function_case(lambda tu: values(2**40 + 1, -(2**53) - 1), tier="smoke")
def Int64Exact_basic(x: Tensor) -> Tensor:
    """These fit neither int32 nor a float."""
    return x + 2
