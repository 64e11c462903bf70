"""Eager's values with a plain tolerance, which is all that a compiler's own tool can check.

The judge's verdict rests on further runs. So a wrong answer gets a tolerance that one element is
known to fail, and any other value one that it has been seen to meet.
"""

import math
from collections.abc import Collection

import torch
from torch import Tensor

from e2e.backend.recording import Recording
from e2e.judge import noise
from e2e.judge.closeness import differing, in_double, relative_tolerance

Expected = Recording.Expected
_SLACK, _MOST_SLACK = 10, 0.1


def unseen(value: Tensor, name: str, halves: Collection[torch.dtype]) -> Expected:
    """For a value that compiled code has not given, or not in this shape and dtype."""
    if not _is_float(value):
        return Expected(value, name)
    share = min(_SLACK * _usual(value, halves), _MOST_SLACK)
    return Expected(value, name, _short(share * _largest(value)))


def wrong(
    value: Tensor, given: Tensor, index: tuple[int, ...], name: str, halves: Collection[torch.dtype]
) -> Expected:
    loose = unseen(value, name, halves)
    error = float((in_double(given[index]) - in_double(value[index])).abs())
    if not (_is_float(value) and math.isfinite(error)):
        return loose
    atol, usual = _short(min(loose.atol, error / 2)), _usual(value, halves)
    if atol >= usual * _largest(value):
        return Expected(value, name, atol)
    size = float(in_double(value[index]).abs())  # Larger elements need more room than this one.
    return Expected(value, name, atol, _short(min(_SLACK * usual, error / 4 / (size or error))))


def seen(
    value: Tensor, given: Tensor, name: str, halves: Collection[torch.dtype]
) -> Expected | None:
    """None if it is not eager's, as behind a tie or a random number."""
    if not _is_float(value):
        return Expected(value, name) if value.equal(given) else None
    usual, ceiling = _usual(value, halves), noise.ceiling([value.dtype, *halves])
    if differing(value, given, 0, ceiling * _largest(value)).any():
        return None
    beyond = (in_double(given) - in_double(value)).abs() - usual * in_double(value).abs()
    atol = max(2 * _largest(beyond.clamp(min=0)), usual * (noise.median(value, given) or 0))
    return Expected(value, name, _short(atol), usual)


def _usual(value: Tensor, halves: Collection[torch.dtype]) -> float:
    return max(map(relative_tolerance, [value.dtype, *halves]))


def _largest(value: Tensor) -> float:
    return float(in_double(value).abs().nan_to_num(0, 0).max()) if value.numel() else 0.0


def _short(number: float) -> float:
    return float(f"{number:.2g}")


def _is_float(value: Tensor) -> bool:
    return value.is_floating_point() or value.is_complex()
