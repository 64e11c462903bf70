"""Floats at the edges of their range and of an operator's domain."""

import math

import torch
from torch import Tensor

from e2e import function_case

from .._inputs import values


@function_case(lambda tu: (values(-2.0), values(3.0)))
def PowNegativeBase_basic(x: Tensor, y: Tensor) -> Tensor:
    """Through exp and log, this is NaN."""
    return x**y


@function_case(lambda tu: values(2.0, 0.0))
def ReciprocalOfZero_basic(x: Tensor) -> Tensor:
    """It is infinity, not an error."""
    return 1 / x


@function_case(lambda tu: values(math.nan, math.inf, -math.inf, 1.5), tier="smoke")
def NonFinite_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """NaN and the infinities pass through arithmetic, and infinity less itself is NaN."""
    return x * 2, x - x


@function_case(lambda tu: values(1 + 1e-12, 1e200, dtype=torch.float64), tier="smoke")
def Float64Exact_basic(x: Tensor) -> Tensor:
    """Neither value survives a demotion to f32."""
    return x - 1


@function_case(
    lambda tu: values(1 + 1e-12, dtype=torch.float64), without=["f64-kept"], tags=["twin"]
)
def Float64Exact_unhelped(x: Tensor) -> Tensor:
    """By default IREE demotes f64, in the function's signature too."""
    return x - 1
