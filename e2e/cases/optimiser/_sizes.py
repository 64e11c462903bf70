"""Sizes on both sides of vector widths and tiles, and inputs of those sizes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from e2e import TestUtils

Shape = tuple[int, ...]


def sized(*shapes: Shape) -> dict[str, dict[str, Any]]:
    """`params` that name each case after its shape, and hand that on as `size`."""
    return {"x".join(map(str, shape)): {"size": shape} for shape in shapes}


def signed(tu: TestUtils, *sizes: int) -> Tensor:
    """Of both signs, so that a fused ReLU or maximum has work to do."""
    return tu.rand(*sizes, low=-1, high=1)


def inputs(shapes: Callable[..., list[Shape]]) -> Callable[..., tuple[Tensor, ...]]:
    """A call's arguments, given their shapes as a function of the case's sizes."""
    return lambda tu, size: tuple(signed(tu, *shape) for shape in shapes(*size))


def small_integers(tu: TestUtils, *sizes: int, dtype: torch.dtype) -> Tensor:
    """Their products and sums are exact even in f16, so any order of adding gives one answer."""
    return tu.randint(*sizes, low=-3, high=4).to(dtype)
