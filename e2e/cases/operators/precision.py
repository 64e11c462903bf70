"""Results that may rightly differ from eager's, and wrong ones that hide beside them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, function_case, register_test_case


@function_case(lambda tu: tu.rand(64))
def Bf16_castBack(x: Tensor) -> Tensor:
    """The result is f32, but only as precise as the bf16 that it was computed in."""
    return (F.silu(x.bfloat16()) * 1.1 + 0.3).float()


@function_case(
    lambda tu: tu.randint(4, low=0, high=256, dtype=torch.uint8),
    params={"bf16": {"dtype": torch.bfloat16}, "int8": {"dtype": torch.int8}},
    without=["declared-dtypes"],
    tags=["twin"],
)
def ResultDtype_unhelped(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A runtime may hand back the right bits as another dtype of the same width."""
    return x.to(dtype) if dtype is torch.int8 else (x > 99).to(dtype)


@register_test_case(lambda: nn.Linear(8, 4))
def Autocast_aroundCall(module: Any, tu: TestUtils) -> None:
    """The scenario turns autocast on, and so the product is in bf16."""
    with torch.autocast("cpu", dtype=torch.bfloat16):
        module(tu.rand(3, 8))


@function_case(
    lambda tu: tu.randint(32, high=3).float(),
    params={"topk": {"select": lambda x: x.topk(5)}, "argsort": {"select": torch.argsort}},
)
def Ties(x: Tensor, select: Any) -> Any:
    """Equal values may come in any order, but no index twice."""
    return select(x)


def window(tu: TestUtils) -> tuple[Tensor, ...]:
    distance = torch.arange(16)[:, None] - torch.arange(16)
    return tu.rand(16, 8), tu.rand(16, 16), (distance < 0) | (distance > 3)


@function_case(window)
def OuterSum_masked(x: Tensor, w: Tensor, mask: Tensor) -> Tensor:
    """One reduction is used along two axes, and most of the result is a fill of -1e9."""
    n = x.sum(1)
    return ((n[:, None] + n) @ w).masked_fill(mask, -1e9)
