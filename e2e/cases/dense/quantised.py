"""The operators that a model has after PT2E quantisation."""

import importlib
from typing import Any

import torch
from torch import Tensor

from e2e import function_case

from ._values import FRACTION, HUGE, STEPS, TINY, WIDE, drawn


def operators() -> Any:
    importlib.import_module("torch.ao.quantization.fx._decomposed")  # It defines them.
    return torch.ops.quantized_decomposed


@function_case(lambda tu: (drawn(STEPS, 3, 3, 3) * 47, tu.rand(3) + 0.5, torch.tensor([-3, 0, 5])))
def DenseQuantised_basic(x: Tensor, scales: Tensor, zeros: Tensor) -> dict[str, Any]:
    """Some values are beyond each end of the range."""
    ops, whole, narrow = operators(), (-128, 127, torch.int8), (-100, 90, torch.int8)
    results = {"narrow": ops.quantize_per_tensor(x, 1.1, -7, *narrow)}
    for name, scale in {"tiny": TINY, "huge": HUGE, "fraction": FRACTION, "wide": WIDE}.items():
        results[name] = q = ops.quantize_per_tensor(x * scale, scale, -7, *whole)
        results[f"{name} back"] = ops.dequantize_per_tensor(q, scale, -7, *whole)
    for axis in (1, -2):
        results[f"axis {axis}"] = ops.dequantize_per_channel(q, scales, zeros, axis, *whole)
    return results
