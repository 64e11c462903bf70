"""The values that operands are filled with: ordinary ones, and those at each dtype's edges."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from e2e.operators.calls import DTYPES, Operand

KINDS = ("plain", "round", "tiny", "huge", "nonfinite", "nonzero")
"""`nonzero` stands in for `huge` where eager refuses that, as it does a divisor of 0."""
SIDE = 12
"""Two operands of `SIDE` by `SIDE` elements meet in every pair of a list's values."""

_ROUND = (0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -3, 6, 20, -20)
_NON_FINITE = (math.nan, math.inf, -math.inf, 1, -2, 0.5, 0)
_LARGE_INTEGERS = (200, 128, 2**32 + 1, 2**24 + 1, -(2**31) - 2, 2**53 + 1, -129, 255, 100, -100, 7)


def kinds_for(dtypes: Sequence[str], pointwise: bool) -> list[str]:
    """Those that differ for operands of these dtypes."""
    found = [DTYPES[label] for label in dtypes]
    if any(dtype.is_floating_point for dtype in found):
        return ["plain", "round", *["tiny"] * pointwise, "huge", "nonfinite"]
    whole = any(dtype is not torch.bool and not dtype.is_complex for dtype in found)
    return ["plain", "round", "huge"] if whole else ["plain"] if pointwise else ["plain", "round"]


def filled(operand: Operand, kind: str, position: int, pointwise: bool) -> Tensor:
    """The same each time. `position` is that among the call's data, or any for a `given` one."""
    dtype = DTYPES[operand.dtype]
    if operand.given is not None:
        return _cycled(operand.given or (0,), operand, dtype, 1)
    draws = torch.Generator().manual_seed(position)
    if dtype is torch.bool:
        if pointwise:
            return _cycled((False, True), operand, dtype, SIDE ** (position % 2))
        # Under `round` most rows are all alike, as `any`, `all` and maxima need.
        share = 0.5 if kind == "plain" else 0.1
        return torch.rand(operand.shape, generator=draws) < share
    plain = _plain(operand, dtype, draws)
    if kind == "plain" or dtype.is_complex or (operand.within and not pointwise):
        return plain
    if pointwise:
        # A third operand would otherwise always equal the first.
        run = (1, SIDE, SIDE + 1)[position % 3]
        return _cycled(listed(dtype, kind, position), operand, dtype, run)
    if dtype.is_floating_point and kind == "huge":
        # Not so large that a sum overflows in one order and not in another.
        return plain if position else plain * 64
    if dtype.is_floating_point and kind == "nonfinite":
        # Not in weights: whether padding is multiplied by them is open.
        places = torch.randperm(plain.numel(), generator=draws)[: 0 if position else 3]
        plain.view(-1)[places] = torch.tensor(_NON_FINITE[: len(places)], dtype=dtype)
        return plain
    values = listed(dtype, kind, position)[: 8 if kind == "round" else None]
    chosen = torch.randint(len(values), operand.shape, generator=draws)
    return torch.tensor(values, dtype=dtype)[chosen]


@functools.cache
def listed(dtype: torch.dtype, kind: str, position: int = 0) -> Sequence[float]:
    """At most `SIDE` values of that kind, which the dtype can hold."""
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        # No subnormal ones, which hardware may read as 0.
        sizes = {
            "tiny": (4 * limits.tiny, math.sqrt(limits.tiny) / 4, limits.eps / 4, 1e-3, 0.03, 1),
            "huge": (limits.max / 2, math.sqrt(limits.max) * 4, 4 / limits.eps + 4, 1e3, 100, 2),
        }
        if kind in sizes:
            return [sign * size for size in sizes[kind] for sign in (1, -1)]
        return _NON_FINITE if kind == "nonfinite" else _ROUND
    least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    if kind not in ("huge", "nonzero"):
        small = [n for n in (1, -1, 2, -2, 3, -3, 4, 5, 6, -6, 7) if n >= least]
        return small if position else [0, *small]
    # No -1: the least integer divided by that stops the process.
    edges = [most, least, *_LARGE_INTEGERS, 3, -2, 2, 1, 0]
    fitting = [n for n in edges if least <= n <= most and (n or kind == "huge")]
    return list(dict.fromkeys(fitting))[:SIDE]


def _plain(operand: Operand, dtype: torch.dtype, draws: torch.Generator) -> Tensor:
    shares = torch.rand(operand.shape, generator=draws, dtype=torch.float64)
    if dtype.is_complex:
        return torch.polar(0.5 + 2 * shares, 40 * shares).to(dtype)
    if dtype.is_floating_point:
        low, high = operand.within or (-3, 3)
        return (low + shares * (high - low)).to(dtype)
    sizes = (1 + shares * (4 if operand.within else 9)).floor()
    negative = dtype.is_signed and not (operand.within and operand.within[0] >= 0)
    return sizes.where((shares * 1000 % 1 < 0.6) | (not negative), -sizes).to(dtype)


def _cycled(values: Sequence[float], operand: Operand, dtype: torch.dtype, run: int) -> Tensor:
    """Each value `run` times in a row, and then the next."""
    places = torch.arange(operand.size)
    places = places // run + (places if run > SIDE else 0)
    return torch.tensor(values, dtype=dtype)[places % len(values)].reshape(operand.shape)
