"""Tensors to and from NumPy arrays, without copying."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from e2e.reference.values import resolved


def to_array(tensor: Tensor) -> NDArray[Any]:
    tensor = resolved(tensor).contiguous()
    if tensor.dtype is torch.bfloat16:
        bits: NDArray[Any] = tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return bits
    return tensor.numpy()


def to_tensors(values: Sequence[Any], declared: Sequence[torch.dtype | None]) -> list[Any]:
    """Convert the arrays among `values`, all of them, even if there are more than declared."""
    dtypes = dict(enumerate(declared))
    return [
        _to_tensor(value, dtypes.get(index)) if isinstance(value, np.ndarray) else value
        for index, value in enumerate(values)
    ]


def _to_tensor(array: NDArray[Any], declared: torch.dtype | None) -> Tensor:
    """MLIR's integers have no sign, so int8 is read as uint8 where the program declared that."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    if declared is torch.uint8 and array.dtype == np.int8:
        array = array.view(np.uint8)
    return torch.from_numpy(array)
