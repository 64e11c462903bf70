"""A small decoder that generates tokens through a key-value cache."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from .._inputs import randomised

WIDTH, HEADS, LENGTH, WORDS = 32, 4, 16, 50


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH)
        )
        self.keys = nn.Buffer(torch.zeros(HEADS, LENGTH, WIDTH // HEADS))
        self.values = nn.Buffer(torch.zeros(HEADS, LENGTH, WIDTH // HEADS))

    def forward(self, x: Tensor, places: Tensor) -> Any:
        q, k, v = self.qkv(self.norm(x)).view(len(x), 3, HEADS, -1).permute(1, 2, 0, 3)
        self.keys[:, places] = k.detach()
        self.values[:, places] = v.detach()
        scores = q @ self.keys.transpose(1, 2) / (WIDTH // HEADS) ** 0.5
        future = torch.arange(LENGTH) > places[:, None]
        mixed = scores.masked_fill(future, -torch.inf).softmax(-1) @ self.values
        x = x + self.out(mixed.transpose(0, 1).flatten(1))
        return x + self.mlp(x)


class Decoder(nn.Module):
    position: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(WIDTH, WORDS)
        self.position = nn.Buffer(torch.tensor(0))

    @torch.no_grad()
    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        places = self.position + torch.arange(len(tokens))
        x = self.words(tokens) + self.places(places)
        for block in self.blocks:
            x = block(x, places)
        self.position += len(tokens)
        logits = self.head(x[-1:])
        return logits.argmax(1), logits


@register_test_case(lambda: randomised(Decoder()).eval(), 600, tier="full")
def GenerateTokens_basic(module: Any, tu: TestUtils) -> None:
    """A prompt fills the cache, and each of six tokens is fed back to make the next."""
    token, _ = module(tu.randint(5, high=WORDS))
    for _ in range(6):
        token, _ = module(token)
