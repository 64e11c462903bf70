"""Operators that torch-mlir lowers to linalg, and of which the sweep has no call."""

import torch
from torch import Tensor

from e2e import function_case


@function_case(lambda tu: tu.rand(3, 4, 5) - 0.5, tier="full")
def FrobeniusNorm_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """The dimensions are apart, or counted from the end."""
    norm = torch.ops.aten.frobenius_norm
    return norm(x, [0, 2], False), norm(x, [-1], True)


@function_case(lambda tu: tu.rand(3, 4, 5) + 0.5, tier="full")
def PrimsProd_basic(x: Tensor) -> tuple[Tensor, Tensor]:
    """Unlike ATen's, this product takes several dimensions."""
    return torch.ops.prims.prod(x, [1]), torch.ops.prims.prod(x, [0, 2])
