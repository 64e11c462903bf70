"""Running eager without the rounding inside a call, which gives the truth to judge by.

The program keeps its own dtypes, since it may ask for them. Beside each float tensor there is a
shadow in float64, on which the operators run too. The tensor holds its shadow, rounded once.
"""

import contextlib
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard

import torch
from torch import Tensor

from e2e.judge.closeness import in_double
from e2e.reference.mode import Context
from e2e.reference.provenance import ALLOCATIONS, memory_length
from e2e.torch_internals import eager
from e2e.torch_internals.operators import Operator, OperatorMode, tensors_in

MOVES = ALLOCATIONS | {
    *("cat", "clone", "constant_pad_nd", "embedding", "fill", "flip", "gather", "index"),
    *("index_select", "masked_fill", "relu", "sort", "stack", "topk", "where", "zero"),
    *("zeros", "zeros_like", "ones", "ones_like", "_unsafe_view", "lift_fresh"),
}
"""Operators that round nothing. A run in float64 would find that too; naming them saves it."""
CASTS = {"_to_copy": 0, "copy": 1}
"""With the position of what is cast."""


class Exact(OperatorMode):
    """Enter it for each call: what lasts from one to the next is stored in its own dtype."""

    def __init__(self) -> None:
        super().__init__()
        self._shadows = weakref.WeakKeyDictionary[Any, tuple[torch.dtype, Tensor]]()
        self._narrowed = weakref.WeakSet[Any]()
        """The memory that a cast to a narrower dtype wrote last."""

    def __enter__(self) -> Any:
        self._shadows.clear()
        return super().__enter__()  # type: ignore[no-untyped-call]

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        floats = list(filter(is_float, tensors_in([*args, *kwargs.values()])))
        if not can_repeat(operator, args, kwargs) or (
            operator.name in MOVES and all(self._shadow(each) is None for each in floats)
        ):
            return operator.function(*args, **kwargs)
        source = args[CASTS[operator.name]] if operator.name in CASTS else None
        # A cast there and straight back is what the program asks for, and no rounding error.
        undone = is_float(source) and source.untyped_storage() in self._narrowed
        written = operator.targets(args, kwargs)
        exact = evaluate(
            operator, args, kwargs, self._widened(written, source if undone else None), wide=True
        )
        result = operator.function(*args, **kwargs)
        for output, value in zip([*tensors_in(result), *written], exact, strict=False):
            if is_float(output) and is_float(value) and value.shape == output.shape:
                self._store(output, value)
                narrows = is_float(source) and epsilon(output.dtype) > epsilon(source.dtype)
                mark = self._narrowed.add if narrows else self._narrowed.discard
                mark(output.untyped_storage())
        return result

    def _widened(self, written: Sequence[Tensor], as_is: Any) -> Callable[[Tensor], Tensor]:
        def widened(tensor: Tensor) -> Tensor:
            shadow = None if tensor is as_is else self._shadow(tensor)
            if shadow is not None:  # It no longer holds where something else has written.
                return shadow.where(shadow.to(tensor.dtype) == tensor, tensor)
            own = tensor.clone() if any(tensor is each for each in written) else tensor
            return in_double(own) if is_float(own) else own

        return widened

    def _store(self, output: Tensor, value: Tensor) -> None:
        if 0 in output.stride() or output.is_complex() != value.is_complex():
            return
        # What overflows in the program's dtypes must overflow in compiled code too.
        rounded = value.to(output.dtype)
        output.copy_(rounded.where(finite(rounded) & finite(output), output))
        if self._shadow(output) is None and output.numel():
            flat = in_double(value).new_full([memory_length(output)], torch.nan)
            self._shadows[output.untyped_storage()] = output.dtype, flat
        if (shadow := self._shadow(output)) is not None:
            shadow.copy_(value)

    def _shadow(self, tensor: Tensor) -> Tensor | None:
        if not is_float(tensor) or tensor.is_conj() or tensor.is_neg():
            return None
        dtype, flat = self._shadows.get(tensor.untyped_storage(), (None, None))
        if flat is None or (dtype, len(flat)) != (tensor.dtype, memory_length(tensor)):
            return None
        return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def can_repeat(operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether the operator computes something, and can be run again on other values."""
    draws = operator.is_seeded and "attention" not in operator.name
    inputs = [each for each in tensors_in([*args, *kwargs.values()]) if _has_values(each)]
    usual = bool(operator.parameters) and all(map(eager.memory_of, inputs))
    return usual and not (operator.is_view or draws)


def evaluate(
    operator: Operator,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    change: Callable[[Tensor], Tensor],
    wide: bool,
) -> list[Tensor]:
    """The results and the written tensors of the operator, given changed inputs.

    Empty if it has no kernel for float64, or needs its very inputs.
    """

    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(item) for item in value]
        if (
            wide
            and isinstance(value, torch.dtype)
            and (value.is_floating_point or value.is_complex)
        ):
            return torch.complex128 if value.is_complex else torch.float64
        return change(value) if isinstance(value, Tensor) else value

    try:
        args, kwargs = changed(args), {name: changed(value) for name, value in kwargs.items()}
        with Context(default_dtype=torch.float64).entered() if wide else contextlib.nullcontext():
            result = operator.function(*args, **kwargs)
    except Exception:
        return []
    return [*tensors_in(result), *operator.targets(args, kwargs)]


def is_float(value: Any) -> TypeGuard[Tensor]:
    """Of a kind that can be computed with: not sparse, nor as narrow as f8."""
    dense = isinstance(value, Tensor) and value.layout is torch.strided and not value.is_nested
    dense = dense and value.element_size() > 1 and value.dtype is not torch.complex32
    return dense and (value.is_floating_point() or value.is_complex())


def finite(values: Tensor) -> Tensor:
    return values - values == 0


def epsilon(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps


def _has_values(tensor: Tensor) -> bool:
    return tensor.is_nested or tensor.numel() > 0
