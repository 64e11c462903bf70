"""Each fault that the models show, without the model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, function_case, register_test_case


@function_case(lambda tu: tu.rand(2, 5, low=-3, high=3), tier="full")
def FromModels_tanhGelu(x: Tensor) -> Tensor:
    """Gemma's activation."""
    return F.gelu(x, approximate="tanh")


@function_case(lambda tu: (tu.rand(1, 4) > 0.3, tu.rand(4, 1) > 0.3), tier="full")
def FromModels_joinMasks(padding: Tensor, causal: Tensor) -> Tensor:
    """How transformers builds the mask of a padded batch."""
    return padding.new_ones(()) & padding & causal


@function_case(lambda tu: tu.randint(2, 6), tier="full")
def FromModels_diff(positions: Tensor) -> Tensor:
    """How transformers finds where the texts of a packed batch start."""
    return torch.diff(positions, prepend=positions[:, :1] - 1)


@function_case(lambda tu: (tu.rand(2, 3), tu.rand(2, 3)), tier="full")
def FromModels_multiply(x: Tensor, y: Tensor) -> Tensor:
    """ConvBERT uses this other name of `mul`."""
    return torch.multiply(x, y)


@function_case(lambda tu: tu.rand(1, 2, 3, 3), tier="full")
def FromModels_bicubic(positions: Tensor) -> Tensor:
    """Vision transformers fit their table of positions to the image."""
    return F.interpolate(positions, size=(2, 4), mode="bicubic")


@function_case(lambda tu: (tu.rand(2, 3), tu.rand(2, 3, low=-2, high=2)), tier="full")
def FromModels_siluBackward(grad: Tensor, x: Tensor) -> Any:
    """Any training of a Llama."""
    return torch.ops.aten.silu_backward(grad, x)


@register_test_case(
    lambda words: nn.Sequential(nn.Embedding(words, 32), nn.LayerNorm(32)).bfloat16(),
    params={"bf16Weight": {"words": 64}, "bf16SmallWeight": {"words": 2}},
    tier="full",
)
def FromModels(module: Any, tu: TestUtils) -> None:
    """Turbine makes a global of the one, and a constant of the other."""
    module(tu.randint(5, high=2))
