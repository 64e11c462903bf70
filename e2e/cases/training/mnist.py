"""The convolutional network of PyTorch's MNIST example."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from e2e import TestUtils, training_case


def mnist_net() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(9216, 128),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(128, 10),
        nn.LogSoftmax(dim=1),
    )


@training_case(
    mnist_net,
    loss=F.nll_loss,
    optimizer=lambda parameters: torch.optim.Adadelta(parameters, lr=1.0),
    tier="smoke",
    tags=["founding"],
    timeout_seconds=300,  # A Vulkan device in software takes over a minute.
)
def MnistTrainStep_basic(step: Any, tu: TestUtils) -> None:
    """The loss, every parameter and both of Adadelta's averages must follow eager's."""
    for _ in range(3):
        step((tu.rand(1, 1, 28, 28) - 0.1307) / 0.3081, tu.randint(1, high=10))
