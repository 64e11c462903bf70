"""Tensors to and from a sketch's data."""

import torch
from torch import Tensor

from e2e.reference.values import resolved
from e2e.sketch.records import Data

_AS_IN_NUMPY = (torch.float16, torch.float32, torch.float64)


class Unprintable(Exception):
    """The program holds something that a sketch cannot."""


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def to_data(tensor: Tensor, *, strided: bool = False) -> Data:
    """A copy of the tensor's value, and with `strided` its strides."""
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.dtype is torch.chalf:
        raise Unprintable("a sparse, quantized or half-complex tensor")
    value = resolved(tensor)
    if value.is_floating_point() and value.dtype not in _AS_IN_NUMPY:
        value = value.float()
    kept = strided and not tensor.is_contiguous() and 0 not in tensor.stride()
    return Data(dtype_name(tensor.dtype), value.numpy().copy(), tensor.stride() if kept else None)


def to_tensor(data: Data) -> Tensor:
    tensor = torch.tensor(data.array.copy(), dtype=getattr(torch, data.dtype))
    if data.strides is None:
        return tensor
    return torch.empty_strided(data.shape, data.strides, dtype=tensor.dtype).copy_(tensor)
