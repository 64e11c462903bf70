"""What training loops do around the step: clipping, accumulating, freezing and scheduling."""

from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from e2e import TestUtils, training_case

from ._models import MOMENTUM, SGD, linear, mlp, regress, squared_error


@training_case(
    linear,
    loss=squared_error,
    optimizer=SGD,
    before_step=lambda parameters, clip, bound: clip(parameters, bound),
    params={
        "norm": {"clip": nn.utils.clip_grad_norm_, "bound": 1.0},
        "value": {"clip": nn.utils.clip_grad_value_, "bound": 0.2},
    },
)
def ClipGradients(step: Any, tu: TestUtils) -> None:
    """The gradient is within the bound on some steps, and beyond it on others."""
    for size in (10, 0.1, 5):
        step(tu.rand(5, 4, low=-1), tu.rand(5, 3, high=size))


@training_case(linear, loss=squared_error, optimizer=MOMENTUM, accumulate=2)
def AccumulateGradients_basic(step: Any, tu: TestUtils) -> None:
    """Gradients last from one call to the next, and are zeroed by every second one."""
    regress(step, tu, steps=6)


def frozen_mlp() -> nn.Module:
    model = mlp()
    next(model.children()).requires_grad_(False)
    return model


@training_case(frozen_mlp, loss=squared_error, optimizer=partial(MOMENTUM, weight_decay=0.1))
def FrozenLayer_basic(step: Any, tu: TestUtils) -> None:
    """A frozen parameter gets neither decay nor optimizer state."""
    regress(step, tu)


def tied_mlp() -> nn.Module:
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), nn.Linear(4, 3))


@training_case(tied_mlp, loss=squared_error, optimizer=MOMENTUM)
def TiedWeights_basic(step: Any, tu: TestUtils) -> None:
    """The gradients of both uses add up, and the step is taken once."""
    regress(step, tu)


@training_case(
    linear,
    loss=squared_error,
    optimizer=MOMENTUM,
    schedule=partial(torch.optim.lr_scheduler.StepLR, step_size=2, gamma=0.1),
)
def StepSchedule_basic(step: Any, tu: TestUtils) -> None:
    """The rate drops after two steps, and the momentum carries over."""
    regress(step, tu, steps=4)


@training_case(
    linear,
    loss=squared_error,
    optimizer=lambda parameters, kind: kind(parameters),
    schedule=partial(torch.optim.lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=8),
    params={"sgd": {"kind": MOMENTUM}, "adamW": {"kind": torch.optim.AdamW}},
)
def OneCycle(step: Any, tu: TestUtils) -> None:
    """The rate and the momentum are new at every step, and are arguments of one compilation."""
    regress(step, tu, steps=4)


@training_case(
    mlp,
    loss=lambda y, target, labels: (F.cross_entropy if labels else squared_error)(y, target),
    optimizer=MOMENTUM,
    params={"regression": {"labels": False}, "classes": {"labels": True}},
    dynamic=[0],
)
def DynamicBatch(step: Any, tu: TestUtils, labels: bool) -> None:
    """The loss and its gradient are divided by each batch's own size."""
    for size in (5, 8, 2):
        step(tu.rand(size, 4, low=-1), tu.randint(size, high=3) if labels else tu.rand(size, 3))
