"""The rule for each element: which differences are rounding, by how far eager's own value moves."""

import math
from collections.abc import Collection, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from e2e.judge.closeness import in_double
from e2e.judge.pieces import pieces, piecewise, sample, sample_size
from e2e.reference.provenance import HALVES

_MARGIN, _HALF_MARGIN = 4, 8
"""How many times the furthest move that was seen is allowed. Half precision moves by less."""
_FURTHEST = 3
"""An element's furthest move in twelve runs is about this many times its median move."""
_LUCKY = 1 / 200
"""The share of a tensor's elements that may have moved much less than the others, by chance."""
_SMALL = 1 / 10
"""The share of a tensor's elements that may be sums which cancel."""
_SMALLEST = 8
_CEILINGS = {torch.float64: 5e-4, torch.float32: 5e-4, torch.float16: 3e-2}


def unexplained(
    wrong: Tensor, expected: Tensor, actual: Tensor, others: Iterable[Tensor], half: bool = False
) -> Tensor:
    """The `wrong` elements that no rounding explains. It takes only the `others` that it needs."""
    margin = _HALF_MARGIN if half else _MARGIN
    for other in others:
        wrong = piecewise(partial(_still_wrong, margin=margin), wrong, expected, actual, other)
        if not wrong.any() or _only_unlucky(wrong, expected, actual, other, margin):
            return torch.zeros_like(wrong)
    return wrong


def usual_noise(expected: Tensor, other: Tensor) -> float:
    """What all the runs would allow a typical element, relative to the tensor's median."""
    furthest = _FURTHEST * _typical_move(expected, other)
    return _MARGIN * furthest / (median(expected, other) or math.inf)


def is_usual(far: Tensor, expected: Tensor, actual: Tensor, noise: float) -> bool:
    """Whether the `far` elements are a few small ones, which are off by no more than that noise."""
    at = far.nonzero(as_tuple=True) if far.dim() else far
    wanted, given = in_double(expected[at]), in_double(actual[at])
    near = (given - wanted).abs() <= noise * (median(expected, actual) or 0)
    few = len(wanted) <= _SMALL * int(expected.count_nonzero())
    return few and bool((near & (wanted != 0)).all())


def largest_error(expected: Tensor, actual: Tensor, among: Tensor, middle: float | None) -> float:
    """Relative to each element, or to `middle`, the tensor's median, if that is larger."""
    return max(
        float(_relative_errors(wanted, given, middle).where(chosen, 0).max())
        for wanted, given, chosen in pieces(expected, actual, among.expand(expected.shape))
    )


def furthest(expected: Tensor, actual: Tensor, among: Tensor) -> tuple[tuple[int, ...], float]:
    """The element that has the largest error, and that error."""
    middle = median(expected, actual)
    errors = piecewise(lambda a, b: _relative_errors(a, b, middle).float(), expected, actual)
    error, flat = errors.where(among, 0).flatten().max(0)
    return tuple(map(int, np.unravel_index(int(flat), expected.shape))), float(error)


def ceiling(dtypes: Collection[torch.dtype]) -> float:
    """The largest difference that is called agreement, for values computed in these dtypes."""
    return max(_CEILINGS.get(dtype.to_real(), 0.125) for dtype in dtypes)


def too_far_to_judge(expected: Tensor, actual: Tensor, halves: Collection[torch.dtype]) -> Tensor:
    """Where a difference, even if rounding explains it, is too large to be called agreement."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return expected != actual
    most, middle = ceiling([*halves, expected.dtype]), median(expected, actual)

    def too_far(wanted: Tensor, given: Tensor) -> Tensor:
        special = ~(in_double(wanted).isfinite() & in_double(given).isfinite())
        return special | (_relative_errors(wanted, given, middle) > most)

    return piecewise(too_far, expected, actual)


def _still_wrong(
    wrong: Tensor, expected: Tensor, actual: Tensor, other: Tensor, margin: float
) -> Tensor:
    at = wrong.nonzero(as_tuple=True) if wrong.dim() else wrong
    wanted, given, moved = expected[at], actual[at], other[at]
    if expected.is_floating_point() or expected.is_complex():
        # Half precision shows a move as whole last places, though it may be half a place less.
        nearer = moved.nextafter(wanted) if expected.dtype in HALVES else moved
        wanted, given, moved, nearer = map(in_double, (wanted, given, moved, nearer))
        explained = (given - wanted).abs() <= margin * ((moved + nearer) / 2 - wanted).abs()
        explained &= moved.isfinite() & wanted.isfinite()
        # At the edge of a function's domain, rounding decides whether there is a number at all.
        explained |= (given == moved) | (given.isnan() & moved.isnan())
        beside = wanted.isnan() & ((given - moved).abs() <= margin * moved.abs())
        beside |= wanted.isinf() & (margin * given.abs() >= moved.abs())
        explained |= beside & given.isfinite() & moved.isfinite()
    else:
        wanted, given, moved = (each.long() for each in (wanted, given, moved))
        explained = (wanted.minimum(moved) <= given) & (given <= wanted.maximum(moved))
    left = wrong.clone()
    left[at] = ~explained
    return left


def _only_unlucky(
    wrong: Tensor, expected: Tensor, actual: Tensor, other: Tensor, margin: float
) -> bool:
    """Whether those left are few, did move, and are no further off than most elements may be."""
    count = int(wrong.count_nonzero())
    if count > _LUCKY * expected.numel() or not expected.is_floating_point():
        return False
    moved = other != expected
    if count > _LUCKY * int(moved.count_nonzero()) or (wrong & ~moved).any():
        return False
    typical = _typical_move(expected, other)
    return bool(
        ((in_double(actual[wrong]) - in_double(expected[wrong])).abs() <= margin * typical).all()
    )


def _typical_move(expected: Tensor, other: Tensor) -> float:
    """Of a small element, if those move about as far as any, as sums that cancel do. Else 0."""
    values = in_double(sample(expected))
    moves = (in_double(sample(other)) - values).abs()
    moves, sizes = moves[moved := (moves > 0) & moves.isfinite()], values[moved].abs()
    if len(moves) < _SMALLEST:
        return 0
    smallest = sizes.topk(max(_SMALLEST, len(moves) // 50), largest=False).indices
    small, usual = float(moves[smallest].median()), float(moves.median())
    return min(small, usual) if 4 * small >= usual else 0


def median(expected: Tensor, actual: Tensor) -> float | None:
    """Of the sizes that are finite and not 0. That of a large tensor is taken from a sample."""
    count = sample_size(expected)
    wanted, given = in_double(sample(expected, count)), in_double(sample(actual, count))
    size = wanted.abs().where(wanted.isfinite() & given.isfinite(), 0)
    nonzero = size[size > 0]
    return float(nonzero.median()) if nonzero.numel() else None


def _relative_errors(expected: Tensor, actual: Tensor, median: float | None) -> Tensor:
    wanted, given = in_double(expected), in_double(actual)
    reference = 1 if median is None else wanted.abs().clamp_(min=median)
    return (given - wanted).abs().nan_to_num_(0, 0).div_(reference).nan_to_num_(0)
