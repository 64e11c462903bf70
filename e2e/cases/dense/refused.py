"""Calls that only torch-mlir gets right. IREE's refusal would hide any others beside them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._values import calls, without_nan


@function_case(*calls((1, 3, 7, 10)))
def DenseRefused_basic(x: Tensor) -> dict[str, Any]:
    """With the same values and kinds of option as the other dense cases."""
    numbers = without_nan(x)
    return {
        "log10": x.log10(),
        "logsumexp": x.logsumexp(-2, keepdim=True),
        "kthvalue": numbers.kthvalue(2, -2),
        "kept kthvalue": numbers.kthvalue(3, 1, keepdim=True),
        "least": x.kthvalue(1, 1).values,
        "adaptive max": F.adaptive_max_pool2d(numbers, (3, 4), return_indices=True),
        "atan2": x.atan2(x.flip(1) * x),
        "negative base": (-1.5) ** x.round(),
        "floor average": F.avg_pool3d(x[None], [2, 2, 4]),
        "remainder": x.double() % -1.2345678912,
        "norm": torch.linalg.vector_norm(x, 2.345, 1, dtype=torch.float64),
    }
