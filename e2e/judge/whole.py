"""The rule for a tensor as a whole: it must be about as near to the truth as honest rounding is.

An error that all elements share hides in the allowance of each, and shows only here.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from e2e.judge.closeness import in_double, relative_tolerance
from e2e.judge.pieces import sample, sample_size

LEAST = 1 / 8
"""The share of rtol within which a tensor agrees with eager, so that no further run is needed."""
_OUTLIER = 4
"""An element counts as at most this many times the median, so that a fill of -1e9 hides nothing."""
_FURTHEST, _SPREAD, _EAGER = 1.5, 2, 2
"""Allowed are these multiples of the honest runs' largest error and of their spread, or eager's."""
_MANY, _ENOUGH_RUNS = 128, 4
"""The error over many elements hardly varies, so a few runs tell how large it may be."""


@dataclass(frozen=True)
class Nearness:
    """Root mean squares, relative to that of the exact values."""

    error: float
    allowed: float

    @property
    def wrong(self) -> bool:
        return self.error > self.allowed

    @property
    def sensitivity(self) -> float:
        """The smallest further error that is sure to be seen."""
        return self.allowed + self.error


def drift(expected: Tensor, actual: Tensor, among: Tensor) -> float:
    """How far it is from eager, as a share of its dtype's rtol."""
    size = sample_size(expected)
    expected, actual, among = (
        sample(t.expand(expected.shape), size) for t in (expected, actual, among)
    )
    distance = _distance_from(expected, actual, among)
    return distance(actual) / relative_tolerance(expected.dtype) if distance else 0.0


def nearness(
    expected: Tensor, actual: Tensor, among: Tensor, exact: Tensor, honest: Iterable[Tensor]
) -> Nearness | None:
    """None if the exact values are all 0. It takes only the `honest` runs that it needs."""
    if (distance := _distance_from(exact, actual, among)) is None:
        return None
    # A few distinct values may all be rounded the same way, and then do not average out.
    distinct = in_double(sample(exact)).abs().nan_to_num().unique().numel()
    least = relative_tolerance(expected.dtype) * max(LEAST, 1 / math.sqrt(distinct))
    found = Nearness(distance(actual), max(least, _EAGER * distance(expected)))
    errors = []
    for other in honest:
        errors.append(distance(other))
        allowed = _FURTHEST * max(errors) + _SPREAD * (max(errors) - min(errors))
        found = Nearness(found.error, max(found.allowed, allowed))
        if not found.wrong and distinct >= _MANY and len(errors) >= _ENOUGH_RUNS:
            break
    return found


def _distance_from(
    truth: Tensor, actual: Tensor, among: Tensor
) -> Callable[[Tensor], float] | None:
    """What is not finite, or is subnormal, is left to the rule for each element."""
    values = in_double(sample(truth))
    counted = values.isfinite() & in_double(sample(actual)).isfinite()
    if truth.dtype is not torch.float16:  # Hardware may flush these to zero.
        counted &= (values == 0) | (values.abs() >= torch.finfo(truth.dtype).tiny)
    sizes = values.abs().where(counted & sample(among.expand(truth.shape)), 0)
    if not (nonzero := sizes[sizes > 0]).numel():
        return None
    scales = sizes.clamp(min=_OUTLIER * nonzero.median())
    scales = scales.where(counted & sample(among.expand(truth.shape)), math.inf)
    whole = float(torch.linalg.vector_norm(sizes / scales))

    def distance(other: Tensor) -> float:
        errors = ((in_double(sample(other)) - values).abs() / scales).nan_to_num(0, 0)
        return float(torch.linalg.vector_norm(errors)) / whole if whole else 0.0

    return distance
