"""Weights that are too large to be constants of the IR."""

from typing import Any

from torch import Tensor, nn

from e2e import TestUtils, register_test_case

WORDS = 70_000


class Lookup(nn.Module):
    """9 MB of weights, of which the largest is shared, beside a little state that is written."""

    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.words, self.mix = nn.Embedding(WORDS, 32), nn.Linear(32, 32)
        self.again = nn.Embedding(1, 32)
        self.again.weight = self.words.weight
        self.total = nn.Buffer(self.mix.bias.detach().clone())

    def forward(self, tokens: Tensor) -> Any:
        mixed = self.mix(self.words(tokens)) * self.again(tokens + 1)
        self.total += mixed.detach().sum(0)
        return mixed


def look_up(module: Any, tu: TestUtils) -> None:
    for _ in range(2):
        module(tu.randint(3, high=WORDS - 1))


@register_test_case(Lookup)
def LargeWeights_basic(module: Any, tu: TestUtils) -> None:
    """The weights come from outside the IR, and must be found by name and left unchanged."""
    look_up(module, tu)


@register_test_case(Lookup, without=["external-weights"], tags=["twin"])
def LargeWeights_unhelped(module: Any, tu: TestUtils) -> None:
    """The weights are written into the IR, as small ones are."""
    look_up(module, tu)
