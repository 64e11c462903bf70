"""When two float tensors count as equal. docs/comparison.md gives the rules and their reasons."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from e2e.authoring.case import Tolerance


@dataclass(frozen=True)
class Precision:
    rtol: float
    """Of the value itself; a tenth of it is allowed of the tensor's scale too."""
    ceiling: float
    """No difference beyond this, relative, is put down to rounding."""


_PRECISIONS = {
    torch.float64: Precision(1e-9, 5e-4),
    torch.float32: Precision(1e-4, 5e-4),
    torch.float16: Precision(4e-3, 3e-2),
    torch.bfloat16: Precision(3e-2, 0.125),
}
# Adding in sequence loses about 100 times what eager's pairwise sums do.
_ROUNDING = 256
# Within this many times its own error, eager cannot say that a value is wrong.
_NOISE = 16
_CHANGE_RTOL, _CHANGE_CEILING, _CHANGE_ULPS = 2e-3, 0.1, 4

Precise = Callable[[], Tensor | None]
"""Gives the same values from the float64 run, which is made only when something needs it."""


@dataclass(frozen=True)
class Judgement:
    wrong: Tensor
    """Which elements are wrong."""
    unjudged: bool = False
    """Whether others are far off, but no further than eager is from its float64 self."""
    error: float = 0.0


def precision(dtype: torch.dtype) -> Precision:
    return _PRECISIONS.get(dtype.to_real(), _PRECISIONS[torch.bfloat16])


def judge_values(
    expected: Tensor,
    actual: Tensor,
    precise: Precise,
    dtype: torch.dtype,
    coarsest: torch.dtype,
    own: Tolerance | None,
) -> Judgement:
    """Compare float64 copies of `dtype` values, which may have been computed in `coarsest`."""
    finite = expected.isfinite() & actual.isfinite()
    special = ~finite & (expected != actual) & ~(expected.isnan() & actual.isnan())
    size = expected.abs().where(finite, 0)
    difference = (actual - expected).abs().where(finite, 0)
    scale = _scale(size)
    reference = size.clamp(min=scale)
    error = float((difference / (reference if scale else 1)).max())
    if own:
        return Judgement(special | (difference > own.atol + own.rtol * size), error=error)

    # Hardware may flush subnormal f32 and f64 values to zero; f16 ones only lose digits.
    limits = torch.finfo(dtype)
    floor = limits.tiny * (limits.eps if dtype.to_real() is torch.float16 else 1)
    far = difference > precision(dtype).rtol * (size + scale / 10) + floor
    if not far.any() or (exact := precise()) is None:
        return Judgement(special | far, error=error)
    noise = _own_error(expected, exact, size, reference)
    small = difference <= precision(coarsest).ceiling * reference
    far &= ~(small & ((actual - exact).abs() <= _ROUNDING * noise))
    noisy = far & (difference <= _NOISE * noise)
    return Judgement(special | (far & ~noisy), bool(noisy.any()), error)


def judge_change(
    expected: tuple[Tensor, Tensor],
    actual: tuple[Tensor, Tensor],
    precise: Precise,
    dtype: torch.dtype,
    own: Tolerance | None,
) -> Tensor:
    """Which elements of some state changed wrongly; the pairs are its values before and after.

    A small update is lost in the tolerance of the value that it is added to.
    """
    change = expected[1] - expected[0]
    difference = (actual[1] - actual[0] - change).abs().nan_to_num(0, 0)
    size = change.abs().nan_to_num(0, 0)
    value = expected[0].abs().maximum(expected[1].abs()).nan_to_num(0, 0)
    limits = torch.finfo(dtype)
    slack = _CHANGE_ULPS * limits.eps * value + limits.tiny
    if own:
        return difference > 2 * (own.atol + own.rtol * value) + slack
    reference = size.clamp(min=_scale(size))
    far = difference > max(_CHANGE_RTOL, 2 * precision(dtype).rtol) * reference + slack
    if not far.any() or (exact := precise()) is None:
        return far
    noise = _own_error(change, exact, value, value.clamp(min=_scale(value)))
    return far & (difference > (_ROUNDING * noise).minimum(_CHANGE_CEILING * reference + 4 * noise))


def _scale(size: Tensor) -> float:
    """The typical magnitude. A median, so that a few huge values loosen nothing."""
    nonzero = size[size > 0]
    return float(nonzero.median()) if nonzero.numel() else 0.0


def _own_error(values: Tensor, exact: Tensor, size: Tensor, reference: Tensor) -> Tensor:
    """For each element, eager's worst error on any element not much larger than it.

    One element's own error may be zero by luck; that of a huge one says nothing of small ones.
    """
    errors = (values - exact).abs().nan_to_num(0, 0).flatten()
    sizes, order = size.flatten().sort()
    worst = errors[order].cummax(0).values
    last = torch.searchsorted(sizes, 4 * reference.flatten(), right=True) - 1
    return worst[last].reshape(size.shape)
