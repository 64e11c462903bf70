"""Copying and naming the values that cross a call."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import torch
from torch import Tensor

Number = bool | int | float | complex
Place = tuple[str, str]
"""`output`, `input` or `state`, and a name."""

UNOBSERVED = object()
"""Stands for a value that the backend cannot see."""

_BLOCK_BYTES = 2**15
_STRETCH_BYTES = 512
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


@dataclass(frozen=True)
class Observation:
    """What one call left behind, by name. Eager and compiled code each give one."""

    output: Mapping[str, Any]
    input: Mapping[str, Any]
    state: Mapping[str, Any]

    def places(self) -> dict[Place, Any]:
        parts = {"output": self.output, "input": self.input, "state": self.state}
        return {(what, name): v for what, part in parts.items() for name, v in part.items()}


def snapshot(value: Any) -> Any:
    """A copy that later writes do not reach."""
    return value.detach().clone() if isinstance(value, Tensor) else value


def snapshots(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: snapshot(value) for name, value in values.items()}


def replica(tensor: Tensor) -> Tensor:
    """A copy that a program cannot tell from the original: its strides are the same too."""
    if tensor.layout is not torch.strided or 0 in tensor.stride() or tensor.is_quantized:
        copy = tensor.detach().clone()
    else:
        copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
        copy.copy_(tensor.detach())
    return copy.requires_grad_(tensor.requires_grad)


def identical(left: Any, right: Any) -> bool:
    """Equal in type, shape and every value, with NaN equal to itself."""
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        return type(left) is type(right) and repr(left) == repr(right)
    if left.shape != right.shape or left.dtype != right.dtype:
        return False
    # Several times as fast as `equal`, and all weights pass through here at each call.
    blocks = is_block(left) and is_block(right)
    if blocks and not _memcmp(left.data_ptr(), right.data_ptr(), left.nbytes):
        return True
    left, right = plain(left), plain(right)
    if left.equal(right):
        return True
    nan = left.isnan()
    return bool(nan.any() and (left.eq(right) | (nan & right.isnan())).all())


def alike(left: Tensor, right: Tensor) -> bool:
    """As `identical`, but of a large tensor only some stretches of memory are compared."""
    if not (is_block(left) and is_block(right)) or (left.shape, left.dtype) != (
        right.shape,
        right.dtype,
    ):
        return identical(left, right)
    one, other, size = left.data_ptr(), right.data_ptr(), left.nbytes
    starts = range(0, size - _STRETCH_BYTES, size // 16)
    return not any(_memcmp(one + at, other + at, _STRETCH_BYTES) for at in starts) or identical(
        left, right
    )


def is_block(value: Any) -> TypeGuard[Tensor]:
    """Whether it is a tensor of some size, whose values are just the bytes of one run of memory."""
    return (
        type(value) in (Tensor, torch.nn.Parameter)
        and value.is_cpu
        and value.layout is torch.strided
        and not (value.is_nested or value.is_quantized or value.is_conj() or value.is_neg())
        and value.nbytes >= _BLOCK_BYTES
        and value.is_contiguous()
    )


def plain(tensor: Tensor) -> Tensor:
    """The tensor's values in a form that ordinary operators accept."""
    if tensor.dtype is torch.complex32:
        return tensor.detach().to(torch.complex64)
    if tensor.is_floating_point() and tensor.element_size() == 1:
        return tensor.detach().float()
    return tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()


def as_tensor(value: Any) -> Tensor | None:
    """A tensor or a number in a form that ordinary operators accept; None for anything else."""
    if isinstance(value, Number):
        return torch.tensor(value, dtype=number_dtype(value))
    return plain(value) if isinstance(value, Tensor) else None


def resolved(tensor: Tensor) -> Tensor:
    """Detached, and with any lazy conjugation or negation applied to its memory."""
    return tensor.detach().resolve_conj().resolve_neg()


def number_dtype(number: object) -> torch.dtype:
    """The dtype that holds a Python number, or its symbolic stand-in, without loss."""
    if isinstance(number, bool | torch.SymBool):
        return torch.bool
    if isinstance(number, int | torch.SymInt):
        return torch.int64
    return torch.complex128 if isinstance(number, complex) else torch.float64


def storage_of(tensor: Tensor) -> int | None:
    """Equal for tensors that share memory."""
    if tensor.layout is not torch.strided or not tensor.numel():
        return None
    return tensor.untyped_storage().data_ptr()
