"""Each optimizer and its options, on a small regression."""

from functools import partial
from typing import Any

import torch
from torch import nn, optim

from e2e import TestUtils, training_case

from ._models import SGD, linear, mlp, regress, squared_error


def rows(**makers: Any) -> dict[str, dict[str, Any]]:
    return {name: {"make": make} for name, make in makers.items()}


def chosen(parameters: list[nn.Parameter], make: Any) -> Any:
    return make(parameters)


@training_case(
    linear,
    loss=squared_error,
    optimizer=chosen,
    params=rows(tinyRate=partial(SGD, lr=1e-5), momentum=partial(SGD, momentum=0.9)),
    tier="smoke",
)
@training_case(
    linear,
    loss=squared_error,
    optimizer=chosen,
    params=rows(
        nesterov=partial(SGD, momentum=0.9, nesterov=True),
        weightDecay=partial(SGD, weight_decay=0.1),
        dampening=partial(SGD, momentum=0.9, dampening=0.5),
        maximize=partial(SGD, maximize=True),
        groups=lambda p: SGD([{"params": p[:1], "momentum": 0.5}, {"params": p[1:], "lr": 0.7}]),
    ),
)
def Sgd(step: Any, tu: TestUtils) -> None:
    """A step too small to show in the values must still be taken; dampening skips the first."""
    regress(step, tu)


@training_case(
    mlp, loss=squared_error, optimizer=chosen, params=rows(basic=partial(optim.Adam, lr=0.01))
)
@training_case(
    linear,
    loss=squared_error,
    optimizer=chosen,
    params=rows(
        amsgrad=partial(optim.Adam, lr=0.1, betas=(0.9, 0.5), amsgrad=True),
        coupledDecay=partial(optim.Adam, lr=0.1, weight_decay=0.5),
        largeEps=partial(optim.Adam, lr=0.1, eps=0.1),
    ),
)
def Adam(step: Any, tu: TestUtils) -> None:
    """The bias corrections depend on a step count that the compiled code keeps."""
    regress(step, tu)


@training_case(linear, loss=squared_error, optimizer=partial(optim.Adam, lr=0.1), tier="smoke")
def Adam_zeroGradient(step: Any, tu: TestUtils) -> None:
    """One feature is always 0, so only `eps` keeps the update of its weights from being 0 / 0."""
    for _ in range(2):
        step(tu.rand(5, 4, low=-1).index_fill(1, torch.tensor(2), 0), tu.rand(5, 3, low=-1))


@training_case(linear, loss=squared_error, optimizer=partial(optim.AdamW, lr=0.1, weight_decay=0.5))
def AdamW_basic(step: Any, tu: TestUtils) -> None:
    """The decay goes to the weights, and stays out of the moments."""
    regress(step, tu)


@training_case(
    linear, loss=squared_error, optimizer=partial(optim.Adadelta, rho=0.8, weight_decay=0.1)
)
def Adadelta_basic(step: Any, tu: TestUtils) -> None:
    """The update is computed from one average's new value and the other's old one."""
    regress(step, tu)


@training_case(
    linear,
    loss=squared_error,
    optimizer=chosen,
    params=rows(
        basic=partial(optim.Adagrad, lr=0.1),
        decayingRate=partial(optim.Adagrad, lr=0.1, lr_decay=0.5, initial_accumulator_value=0.1),
    ),
)
def Adagrad(step: Any, tu: TestUtils) -> None:
    """The sum of squares only grows, from a start that need not be zero."""
    regress(step, tu)


@training_case(
    linear,
    loss=squared_error,
    optimizer=chosen,
    params=rows(
        basic=partial(optim.RMSprop, lr=0.01),
        centered=partial(optim.RMSprop, lr=0.01, centered=True, momentum=0.9),
    ),
)
def RmsProp(step: Any, tu: TestUtils) -> None:
    """Centred and with momentum, each parameter has three tensors of state."""
    regress(step, tu)


@training_case(linear, loss=squared_error, optimizer=SGD, without=["traced-step"], tags=["twin"])
def TrainStep_unhelped(step: Any, tu: TestUtils) -> None:
    """Export is given the loop as it is, with `backward()` and `optimizer.step()`."""
    regress(step, tu)
