"""Which differences are rounding, by how far each element moves when eager rounds otherwise."""

from collections.abc import Iterable

import torch
from torch import Tensor

from e2e.judge.closeness import in_double
from e2e.judge.pieces import PIECE, pieces, piecewise

_MARGIN = 4
"""How many times the furthest move that was seen is allowed."""
_CEILINGS = {torch.float64: 5e-4, torch.float32: 5e-4, torch.float16: 3e-2}


def unexplained(
    wrong: Tensor, expected: Tensor, actual: Tensor, others: Iterable[Tensor]
) -> Tensor:
    """The `wrong` elements that no rounding explains. It takes only the `others` that it needs."""
    for other in others:
        wrong = piecewise(_still_wrong, wrong, expected, actual, other)
        if not wrong.any():
            break
    return wrong


def largest_error(expected: Tensor, actual: Tensor, among: Tensor) -> float:
    """Relative to each element, or to the tensor's median if that is larger. For reports."""
    median = _median(expected, actual)
    return max(
        float(_relative_errors(wanted, given, median).where(chosen, 0).max())
        for wanted, given, chosen in pieces(expected, actual, among.expand(expected.shape))
    )


def too_far_to_judge(expected: Tensor, actual: Tensor, coarsest: torch.dtype) -> Tensor:
    """Where a difference, even if rounding explains it, is too large to be called agreement."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return expected != actual
    ceiling = max(_CEILINGS.get(dtype.to_real(), 0.125) for dtype in (coarsest, expected.dtype))
    median = _median(expected, actual)

    def too_far(wanted: Tensor, given: Tensor) -> Tensor:
        special = ~(in_double(wanted).isfinite() & in_double(given).isfinite())
        return special | (_relative_errors(wanted, given, median) > ceiling)

    return piecewise(too_far, expected, actual)


def _still_wrong(wrong: Tensor, expected: Tensor, actual: Tensor, other: Tensor) -> Tensor:
    wanted, given, moved = expected[wrong], actual[wrong], other[wrong]
    if expected.is_floating_point() or expected.is_complex():
        wanted, given, moved = map(in_double, (wanted, given, moved))
        explained = (given - wanted).abs() <= _MARGIN * (moved - wanted).abs()
        explained &= moved.isfinite() & wanted.isfinite()
        # At the edge of a function's domain, rounding decides whether there is a number at all.
        explained |= (given == moved) | (given.isnan() & moved.isnan())
        explained |= given.isfinite() & moved.isfinite() & ~wanted.isfinite()
    else:
        wanted, given, moved = (each.long() for each in (wanted, given, moved))
        explained = (wanted.minimum(moved) <= given) & (given <= wanted.maximum(moved))
    left = wrong.clone()
    left[wrong] = ~explained
    return left


def _median(expected: Tensor, actual: Tensor) -> float | None:
    """Of the sizes that are finite and not 0. That of a large tensor is taken from a sample."""
    step = (expected.numel() // PIECE) | 1
    wanted, given = (in_double(each.reshape(-1)[::step]) for each in (expected, actual))
    size = wanted.abs().where(wanted.isfinite() & given.isfinite(), 0)
    nonzero = size[size > 0]
    return float(nonzero.median()) if nonzero.numel() else None


def _relative_errors(expected: Tensor, actual: Tensor, median: float | None) -> Tensor:
    wanted, given = in_double(expected), in_double(actual)
    finite = wanted.isfinite() & given.isfinite()
    reference = 1 if median is None else wanted.abs().where(finite, 0).clamp(min=median)
    return (given - wanted).abs().where(finite, 0) / reference
