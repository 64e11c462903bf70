"""What the cases of this area share."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils

SGD = partial(torch.optim.SGD, lr=0.1)
MOMENTUM = partial(torch.optim.SGD, lr=0.1, momentum=0.9)


def squared_error(output: Tensor, target: Tensor) -> Tensor:
    """Written out: a compiler that refuses the gradient of `mse_loss` would reach nothing else."""
    difference = output - target
    return (difference * difference).mean()


def linear() -> nn.Module:
    return nn.Linear(4, 3)


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))


def regress(step: Any, tu: TestUtils, steps: int = 3) -> None:
    for _ in range(steps):
        step(tu.rand(5, 4, low=-1), tu.rand(5, 3, low=-1))
