"""Kinds of program for which users have reported wrong answers and hangs."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case


def causal(batch: Any, head: Any, row: Any, column: Any) -> Any:
    return row >= column


class Flex(nn.Module):
    def __init__(self, masked: bool | None, scored: bool) -> None:
        from torch.nn.attention import flex_attention  # It takes a while to import.

        super().__init__()
        self.attend, self.scored = flex_attention.flex_attention, scored
        seen = None if masked is None else causal if masked else flex_attention.noop_mask
        self.mask = seen and flex_attention.create_block_mask(seen, None, None, 8, 8, device="cpu")

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Any:
        def by_distance(score: Tensor, batch: Any, head: Any, row: Any, column: Any) -> Any:
            return score + (row - column) * 0.25

        return self.attend(q, k, v, by_distance if self.scored else None, self.mask)


FLEX = {"blockMask": (True, False), "scoreMod": (False, True), "plain": (None, False)}


@register_test_case(
    Flex, params={name: {"masked": m, "scored": s} for name, (m, s) in FLEX.items()}, tier="full"
)
def FlexAttention(attention: Any, tu: TestUtils) -> None:
    """The mask and the change to the scores are functions inside one operator."""
    attention(*(tu.rand(1, 2, 8, 16) for _ in range(3)))


class RunningMean(nn.Module):
    def __init__(self, in_place: bool) -> None:
        super().__init__()
        self.mean, self.in_place = nn.Buffer(torch.zeros(3)), in_place

    def forward(self, x: Tensor) -> Tensor:
        if self.in_place:
            self.mean.data.mul_(0.9).add_(0.1 * x.mean(0))
        else:
            self.mean.data = 0.9 * self.mean + 0.1 * x.mean(0)
        return x - self.mean


@register_test_case(
    RunningMean,
    params={"dataAssigned": {"in_place": False}, "dataWritten": {"in_place": True}},
    tier="full",
)
def Ema(module: Any, tu: TestUtils) -> None:
    """A moving average goes through `.data`, to stay out of autograd's sight."""
    module(tu.rand(4, 3))
    module(tu.rand(4, 3))


@function_case(lambda tu: tu.rand(3, 4, low=-1), timeout_seconds=10, tier="full")
def MaskedSelect_sum(x: Tensor) -> tuple[Tensor, Tensor]:
    """The size of the result depends on the data."""
    kept = x[x > 0]
    return kept, kept.sum()


@function_case(lambda tu: tu.rand(3, 4, low=-1), timeout_seconds=10, tier="full")
def MaskedSelect_rows(x: Tensor) -> Tensor:
    """A mask of fewer dimensions chooses whole rows."""
    return x[x[:, 0] > 0] * 2
