"""Which differences are rounding, by how far each element moves when eager rounds otherwise."""

from collections.abc import Iterable

import torch
from torch import Tensor

from e2e.judge.closeness import in_double

_MARGIN = 4
"""How many times the furthest move that was seen is allowed."""
_CEILINGS = {torch.float64: 5e-4, torch.float32: 5e-4, torch.float16: 3e-2}


def unexplained(
    wrong: Tensor, expected: Tensor, actual: Tensor, others: Iterable[Tensor]
) -> Tensor:
    """The `wrong` elements that no rounding explains. It takes only the `others` that it needs."""
    floats = expected.is_floating_point() or expected.is_complex()
    wrong = wrong.clone()
    for other in others:
        wanted, given, moved = expected[wrong], actual[wrong], other[wrong]
        if floats:
            wanted, given, moved = map(in_double, (wanted, given, moved))
            explained = (given - wanted).abs() <= _MARGIN * (moved - wanted).abs()
            explained &= moved.isfinite() & wanted.isfinite()
            # At the edge of a function's domain, rounding decides whether there is a number at all.
            explained |= (given == moved) | (given.isnan() & moved.isnan())
            explained |= given.isfinite() & moved.isfinite() & ~wanted.isfinite()
        else:
            wanted, given, moved = (each.long() for each in (wanted, given, moved))
            explained = (wanted.minimum(moved) <= given) & (given <= wanted.maximum(moved))
        wrong[wrong.clone()] = ~explained
        if not wrong.any():
            break
    return wrong


def relative_errors(expected: Tensor, actual: Tensor) -> Tensor:
    """Relative to each element, or to the tensor's median if that is larger. For reports."""
    wanted, given = in_double(expected), in_double(actual)
    finite = wanted.isfinite() & given.isfinite()
    size = wanted.abs().where(finite, 0)
    nonzero = size[size > 0]
    reference = size.clamp(min=float(nonzero.median())) if nonzero.numel() else 1
    return (given - wanted).abs().where(finite, 0) / reference


def too_far_to_judge(expected: Tensor, actual: Tensor, coarsest: torch.dtype) -> Tensor:
    """Where a difference, even if rounding explains it, is too large to be called agreement."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return expected != actual
    ceiling = max(_CEILINGS.get(dtype.to_real(), 0.125) for dtype in (coarsest, expected.dtype))
    special = ~(in_double(expected).isfinite() & in_double(actual).isfinite())
    return special | (relative_errors(expected, actual) > ceiling)
