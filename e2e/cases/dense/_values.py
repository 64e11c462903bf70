"""The values that dense cases are called with."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e import TestUtils

TINY, HUGE, FRACTION, WIDE = 2.0**-30, 1e9, -1.2345678912, 2**40 + 1
"""Constants that are lost if they are rounded, narrowed, or taken without their sign."""

STEPS = (-3.0, -2.5, -1.5, -1.0, -0.5, -0.25, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.75)
INFINITIES = (-math.inf, math.inf)
FAR = (2.0**-24, 2.0**17)
"""Sizes of operands that are lost beside 1, or overflow f16."""
NON_FINITE = (*INFINITIES, math.nan)


def drawn(values: Sequence[float], *sizes: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Each of the values about as often as the others, in a random order."""
    return torch.tensor(values, dtype=dtype)[torch.randperm(math.prod(sizes)) % len(values)].view(
        sizes
    )


def spiked(x: Tensor, value: float) -> Tensor:
    """With the value at two places, so that most of what is computed from it stays finite."""
    x.view(-1)[[0, x.numel() // 2]] = value
    return x


def calls(
    *shapes: Sequence[int], spikes: Sequence[float] = NON_FINITE
) -> list[Callable[[TestUtils], Any]]:
    """One of distinct values, one with ties, one with each spike, a tiny one and a huge one."""

    def distinct(tu: TestUtils) -> tuple[Tensor, ...]:
        return tuple(tu.rand(*shape, low=-2, high=2) for shape in shapes)

    def with_spikes(value: float, tu: TestUtils) -> tuple[Tensor, ...]:
        first, *rest = distinct(tu)
        return spiked(first, value), *rest

    def scaled(factor: float, tu: TestUtils) -> tuple[Tensor, ...]:
        first, *rest = distinct(tu)
        return first * factor, *rest

    return [
        distinct,
        lambda tu: tuple(drawn(STEPS, *shape) for shape in shapes),
        *(functools.partial(with_spikes, value) for value in spikes),
        *(functools.partial(scaled, factor) for factor in FAR),
    ]


def without_nan(x: Tensor) -> Tensor:
    """For an operator that is known to be wrong on NaN."""
    return torch.where(x.isnan(), 0.75, x)


def each(names: str, *operands: Any, **options: Any) -> dict[str, Tensor]:
    """The result of each of these functions of `torch`."""
    return {name: getattr(torch, name)(*operands, **options) for name in names.split()}
