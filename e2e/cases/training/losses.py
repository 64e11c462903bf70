"""The gradients of the common losses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import TestUtils, training_case

from .._inputs import values
from ._models import SGD, linear

Target = Callable[[TestUtils], Tensor]


def labels(tu: TestUtils) -> Tensor:
    return values(0, 1, 2, 1, 0)[torch.randperm(5)]


def numbers(tu: TestUtils) -> Tensor:
    return tu.rand(5, 3, low=-2, high=2)


def shares(tu: TestUtils) -> Tensor:
    return numbers(tu).softmax(1)


LOSSES: dict[str, tuple[Callable[..., Tensor], Target]] = {
    "crossEntropy": (F.cross_entropy, labels),
    "ignoredLabel": (partial(F.cross_entropy, ignore_index=1), labels),
    "classWeights": (lambda y, t: F.cross_entropy(y, t, values(0.5, 2.0, 1.0)), labels),
    "smoothedLabels": (partial(F.cross_entropy, label_smoothing=0.2), labels),
    "binary": (F.binary_cross_entropy_with_logits, shares),
    "squared": (F.mse_loss, numbers),
    "absolute": (partial(F.l1_loss, reduction="sum"), numbers),
    "huber": (F.huber_loss, numbers),
    "divergence": (lambda y, p: F.kl_div(y.log_softmax(1), p, reduction="batchmean"), shares),
}


@training_case(
    linear,
    loss=lambda output, wanted, criterion: criterion(output, wanted),
    optimizer=SGD,
    params={name: {"criterion": loss, "target": target} for name, (loss, target) in LOSSES.items()},
)
def Loss(step: Any, tu: TestUtils, target: Target) -> None:
    """Plain SGD passes on any error in the gradient, such as a mean over the wrong count."""
    for _ in range(3):
        step(tu.rand(5, 4, low=-1), target(tu))
