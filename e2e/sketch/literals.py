"""Tensors as the Python expressions that make them."""

import math
from collections.abc import MutableMapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from e2e.sketch.records import Data

INLINE = 128
"""The most elements that are spelled out. Larger tensors without a pattern go to a file."""


def number(value: complex) -> str:
    if isinstance(value, complex):
        return f"complex({number(value.real)}, {number(value.imag)})"
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def tensor(data: Data, stored: MutableMapping[str, NDArray[Any]]) -> str:
    """An expression for a new tensor. What is too large for one is added to `stored`."""
    text = pattern(data)
    if text is None and data.array.size <= INLINE:
        text = f"torch.tensor({_nested(data.array)}{_dtype(data, 'float32', 'int64', 'bool')})"
    elif text is None:
        key = f"tensor{len(stored)}"
        stored[key] = data.array
        text = f'torch.tensor(STORED["{key}"], dtype=torch.{data.dtype})'
    if data.strides is None:
        return text
    dtype = _dtype(data, "float32")
    return f"torch.empty_strided({data.shape}, {data.strides}{dtype}).copy_({text})"


def pattern(data: Data) -> str | None:
    """A short expression for a tensor that is constant, or counts up in whole numbers."""
    flat, sizes = data.array.reshape(-1), ", ".join(map(str, data.shape))
    if flat.size == 0:
        return f"torch.zeros({sizes}{_dtype(data, 'float32')})"
    if flat.size == 1 and data.array.ndim < 2:
        return None
    if flat.tobytes() == flat[:1].tobytes() * flat.size:
        value = _nested(flat[0])
        if value in ("0", "1", "0.0", "1.0", "False", "True"):
            return f"torch.{'ones' if flat[0] else 'zeros'}({sizes}{_dtype(data, 'float32')})"
        return f"torch.full({data.shape}, {value}{_dtype(data, 'float32', 'int64')})"
    if flat.dtype.kind not in "iuf" or not abs(float(flat[0])) + flat.size < 2**24:
        return None
    start = int(flat[0])
    if flat.tobytes() != np.arange(start, start + flat.size).astype(flat.dtype).tobytes():
        return None
    bounds = [start, start + flat.size] if start else [flat.size]
    text = ", ".join(str(float(b) if data.dtype == "float32" else b) for b in bounds)
    converted = "" if data.dtype in ("float32", "int64") else f".to(torch.{data.dtype})"
    return f"torch.arange({text}){converted}" + (
        f".reshape({sizes})" if data.array.ndim > 1 else ""
    )


def _dtype(data: Data, *implied: str) -> str:
    return "" if data.dtype in implied else f", dtype=torch.{data.dtype}"


def _nested(array: Any) -> str:
    if array.ndim:
        return f"[{', '.join(map(_nested, array))}]"
    # NumPy prints the fewest digits that tell a float from its neighbours of the same width.
    return number(float(str(array)) if array.dtype.kind == "f" else array.item())
