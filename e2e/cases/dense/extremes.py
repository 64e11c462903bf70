"""Options at values that few programs give them, and that an importer may therefore mishandle."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._values import HUGE, TINY, WIDE, calls, without_nan
from .quantised import operators

aten = torch.ops.aten


@function_case(*calls((3, 4, 5)))
def DenseExtreme_basic(x: Tensor) -> dict[str, Any]:
    """Orders, tolerances and factors that are tiny, huge or infinite."""
    numbers = without_nan(x)
    finite = numbers.clamp(-3, 3)
    near = finite.flip(0) * 0.1 + 0.01
    return {
        "norm": [torch.linalg.vector_norm(x, order, 1) for order in (WIDE, TINY, HUGE)],
        "old norm": [aten.norm.ScalarOpt_dim(x, order, [1]) for order in (WIDE, TINY, 0.25)],
        "rms_norm": aten.rms_norm(x, [5], None, WIDE),
        "isclose": [finite.isclose(near, atol=WIDE), finite.isclose(near, rtol=WIDE)],
        "equal NaN": x.isclose(x, equal_nan=True),
        "add": aten.add.Scalar(x, 0.5, math.inf),
        "rrelu": F.rrelu(numbers, -0.25, 0.75),
        "clamp": numbers.clamp(max=x.flip(0)),
        "bucketize": torch.bucketize(x, torch.tensor([-1.0, 0.3, 1.0])),
        "outer diagonal": x.diagonal(0, 0, 2),
    }


@function_case(*calls((3, 4, 5)))
def DenseExtreme_quantised(x: Tensor) -> dict[str, Any]:
    """Scales that are whole or not finite, and a range that is all negative."""
    ops, whole = operators(), (-128, 127, torch.int8)
    q = (without_nan(x).clamp(-3, 3) * 9).to(torch.int8)
    channels = q, x[:, 0, 0], torch.tensor([1, 2, 3]), 0, *whole
    return {
        "channels": ops.dequantize_per_channel(*channels),
        "wide channels": ops.dequantize_per_channel(*channels, out_dtype=torch.float64),
        "back": [ops.dequantize_per_tensor(q, scale, 1, *whole) for scale in (math.inf, WIDE)],
        "wide": ops.quantize_per_tensor(q * 1.0, WIDE, 1, *whole),
        "negative": ops.quantize_per_tensor(q * 1.0, 1.0, 1, -100, -5, torch.int8),
    }
