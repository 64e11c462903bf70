"""The first test of every value: is each element close to eager's, going by that element alone?"""

import torch


def relative_tolerance(dtype: torch.dtype) -> float:
    known = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 4e-3}
    return known.get(dtype.to_real(), 3e-2)


def in_double(values: torch.Tensor) -> torch.Tensor:
    return values.to(torch.complex128 if values.is_complex() else torch.float64)


def differing(
    expected: torch.Tensor, actual: torch.Tensor, rtol: float | None = None, atol: float = 0.0
) -> torch.Tensor:
    """Which elements are not close, of two tensors of one shape and dtype."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return expected != actual
    if rtol is None:
        # Hardware may flush subnormal f32 and f64 values to zero; f16 ones only lose digits.
        limits = torch.finfo(expected.dtype)
        rtol = relative_tolerance(expected.dtype)
        atol += limits.tiny * (limits.eps if expected.dtype is torch.float16 else 1)
    wanted, given = in_double(expected), in_double(actual)
    close = wanted.isfinite() & ((given - wanted).abs() <= atol + rtol * wanted.abs())
    return ~(close | (wanted == given) | (wanted.isnan() & given.isnan()))


def differing_change(
    expected: tuple[torch.Tensor, torch.Tensor],
    actual: tuple[torch.Tensor, torch.Tensor],
    rtol: float | None = None,
    atol: float = 0.0,
) -> torch.Tensor:
    """Which elements of float state changed wrongly; each pair is its value before and after.

    A small update is lost in the tolerance of the value that it is added to.
    """
    dtype = expected[1].dtype
    old, new = map(in_double, expected)
    change = (new - old).abs().nan_to_num(0, 0)
    difference = (in_double(actual[1]) - in_double(actual[0]) - (new - old)).abs().nan_to_num(0, 0)
    value = old.abs().maximum(new.abs()).nan_to_num(0, 0)
    last_places = 4 * torch.finfo(dtype).eps * value + torch.finfo(dtype).tiny
    if rtol is not None:
        return difference > 2 * (atol + rtol * value) + last_places
    return difference > max(2e-3, 2 * relative_tolerance(dtype)) * change + last_places
