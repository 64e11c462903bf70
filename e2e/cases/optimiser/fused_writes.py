"""State and arguments that are written by fused, tiled code."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case

from ._sizes import Shape, inputs, signed, sized


class Square(nn.Module):
    """Holds a square matrix, which `update(held, x)` writes."""

    held: Tensor

    def __init__(self, size: Shape, update: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.register_buffer("held", torch.rand(size[0], size[0]) - 0.5)
        self.update = update

    def forward(self, x: Tensor) -> Tensor:
        return self.update(self.held, x)


def accumulate(held: Tensor, x: Tensor) -> Tensor:
    return held.mul_(0.9).add_(x.T @ x).sum(0)


def recur(held: Tensor, x: Tensor) -> Tensor:
    held.copy_((held @ held / 4 + x[0]).tanh())
    return x @ held


def read_then_write(held: Tensor, x: Tensor) -> Tensor:
    y = x @ held
    held.sub_(x.T @ y / 16)
    return y


def write_rows(held: Tensor, x: Tensor) -> Tensor:
    held[3:10] = (x @ held).relu() / 4
    return held @ x.T


def outer_sums(held: Tensor, x: Tensor) -> Tensor:
    sums = x.sum(0)
    held.add_(sums[:, None] * sums)
    return sums


UPDATES = {
    "accumulate": (accumulate, (1, 17, 130)),
    "recur": (recur, (16, 33)),
    "readFirst": (read_then_write, (7, 33)),
    "rows": (write_rows, (17, 130)),
    "outer": (outer_sums, (17,)),
}


@register_test_case(
    Square,
    params={
        f"{name}{n}": {"update": update, "size": (n,)}
        for name, (update, sizes) in UPDATES.items()
        for n in sizes
    },
)
def FusedState(module: Any, tu: TestUtils, size: Shape) -> None:
    """One tile of the state must not be written while another still has to read it."""
    for _ in range(3):
        module(signed(tu, 7, size[0]))


@function_case(inputs(lambda m, n: [(m, n), (n, n)]), params=sized((7, 17), (130, 33)))
def FusedIntoArgument(x: Tensor, w: Tensor) -> None:
    """The product is written over one of its own operands."""
    x.copy_((x @ w).relu())
