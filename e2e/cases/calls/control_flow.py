"""Branches and loops that are decided as the compiled code runs."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case


class Router(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cheap, self.dear = nn.Linear(4, 2), nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Any:
        return torch.cond(x.sum() > 0, lambda t: self.cheap(t), lambda t: self.dear(t), (x,))


@register_test_case(Router)
def Cond_route(module: Any, tu: TestUtils) -> None:
    """One entry must take each branch, with that branch's weights."""
    module(tu.rand(3, 4))
    module(-tu.rand(3, 4))


@function_case(lambda tu: tu.rand(4) + 5, lambda tu: tu.rand(4) + 50)
def While_halve(x: Tensor) -> Any:
    """The second call takes more turns than the one that was exported."""
    start = torch.zeros((), dtype=torch.int64)
    return torch.while_loop(lambda n, t: t.sum() > 1, lambda n, t: (n + 1, t / 2), (start, x))
