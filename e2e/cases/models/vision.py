"""torchvision's models, with seeded weights."""

from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from e2e import TestUtils, register_test_case, training_case

from .._inputs import randomised


def torchvision_model(name: str) -> nn.Module:
    from torchvision import models  # Slow, and only the full tier needs it.

    if name == "vit":
        model = models.VisionTransformer(64, 16, 2, 2, 32, 64, num_classes=10)
        nn.init.normal_(model.heads.head.weight)  # It starts at zero, which hides everything.
    else:
        model = models.get_model(name, weights=None, num_classes=10)
    return randomised(model)


def calibrated(name: str) -> nn.Module:
    """In eval, with the statistics of real activations, so that the signal reaches the output."""
    model = torchvision_model(name)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.9
    with torch.no_grad():
        for _ in range(2):
            model(torch.randn(8, 3, 64, 64, dtype=torch.float32))
    return model.eval()


@register_test_case(
    calibrated,
    900,
    params={
        "resnet18": {"name": "resnet18"},
        "mobilenetV3": {"name": "mobilenet_v3_small"},
        "vit": {"name": "vit"},
    },
    tier="full",
)
def Classify(module: Any, tu: TestUtils) -> None:
    """Fusions and layouts that only a whole network sets off."""
    module(torch.randn(1, 3, 64, 64))


@training_case(
    partial(torchvision_model, "resnet18"),
    loss=F.cross_entropy,
    optimizer=partial(torch.optim.SGD, lr=1e-3),
    timeout_seconds=1800,
    tier="full",
)
def TrainResNet18_basic(step: Any, tu: TestUtils) -> None:
    """Twenty convolutions and BatchNorms, forward and backward."""
    step(torch.randn(4, 3, 64, 64), tu.randint(4, high=10))
