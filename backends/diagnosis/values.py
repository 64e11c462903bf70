"""Telling right values from wrong ones, where they are met inside a compiler."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from e2e import Recording

from ..arrays import to_array

_MOST_PERMUTED_RANK = 4


def _array(value: Any) -> Any:
    return to_array(value) if isinstance(value, torch.Tensor) else np.asarray(value)


def numbers(value: Any) -> Any:
    """A tensor or an array, as an array on which any arithmetic works."""
    array = _array(value)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def is_wrong(call: Recording.Call, values: Sequence[Any]) -> bool:
    """`values` are the call's results, and then its arguments as it left them."""
    return not all(_meets(values[position], check) for position, check in call.expected.items())


def _meets(value: Any, check: Recording.Expected) -> bool:
    given = _array(value)
    wanted = to_array(check.value)
    if given.itemsize == wanted.itemsize and wanted.dtype.kind in "uV":
        given = given.view(wanted.dtype)  # MLIR has no sign, and NumPy no bf16.
    if given.shape != wanted.shape or wanted.dtype.kind in "biu":
        return bool(np.array_equal(given, wanted))
    return bool(np.allclose(numbers(given), numbers(wanted), check.rtol, check.atol, True))


def same(one: Any, other: Any, share: float) -> bool:
    """Within that share of the largest element, in any shape and with the axes in any order."""
    if one.size != other.size:
        return False
    atol = share * np.abs(other[np.isfinite(other)]).max(initial=0)
    orders = itertools.permutations(range(other.ndim)) if other.ndim <= _MOST_PERMUTED_RANK else ()
    forms = itertools.chain([other], map(other.transpose, orders))
    return any(np.allclose(one.ravel(), form.ravel(), 0, atol, True) for form in forms)


def among(value: Any, others: Iterable[Any], share: float) -> bool:
    return any(same(value, other, share) for other in others)


def rounding_of(recording: Recording) -> float:
    """The share of its largest element by which a right value may be off."""
    halves = any(each.is_floating_point() and each.element_size() < 4 for each in recording.known)
    return 3e-2 if halves else 1e-4
