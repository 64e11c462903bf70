"""Training through each common kind of layer."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, training_case

from .._inputs import randomised
from ._models import MOMENTUM, SGD, regress, squared_error


def cnn(training: bool = True) -> nn.Module:
    # No bias before the norm: its true gradient is zero, so all that is left of it is rounding.
    layers = [nn.Conv2d(2, 3, 3, bias=False), nn.BatchNorm2d(3).train(training), nn.ReLU()]
    return randomised(nn.Sequential(*layers, nn.Flatten(), nn.Linear(48, 3)))


@training_case(
    cnn,
    loss=F.cross_entropy,
    optimizer=MOMENTUM,
    params={"basic": {}, "frozenStatistics": {"training": False}},
)
def TrainCnnBatchNorm(step: Any, tu: TestUtils) -> None:
    """The gradient flows through the batch's statistics, unless the running ones are used."""
    for _ in range(3):
        step(tu.rand(4, 2, 6, 6, low=-1), tu.randint(4, high=3))


def norm_mlp(norm: Any) -> nn.Module:
    return randomised(nn.Sequential(nn.Linear(4, 6, bias=False), norm(6), nn.Linear(6, 3)))


@training_case(
    norm_mlp,
    loss=squared_error,
    optimizer=SGD,
    params={
        "batch": {"norm": nn.BatchNorm1d},
        "layer": {"norm": nn.LayerNorm},
        "group": {"norm": lambda size: nn.GroupNorm(2, size)},
    },
)
@training_case(
    norm_mlp,
    loss=squared_error,
    optimizer=SGD,
    params={"unhelped": {"norm": nn.BatchNorm1d}},
    without=["batch-norm-backward"],
    tags=["twin"],
)
def TrainNorm(step: Any, tu: TestUtils) -> None:
    """Each norm has a backward operator of its own, with three results."""
    regress(step, tu)


@training_case(
    lambda stride: nn.Sequential(
        nn.Conv2d(2, 2, 1), nn.Conv2d(2, 3, 3, stride, 1), nn.MaxPool2d(2)
    ),
    loss=squared_error,
    optimizer=SGD,
    params={"strided": {"stride": 2}},
)
def TrainConvolution(step: Any, tu: TestUtils) -> None:
    """The gradient goes back through pooling, a stride and padding."""
    for _ in range(3):
        step(tu.rand(2, 2, 8, 8, low=-1), tu.rand(2, 3, 2, 2))


@training_case(
    lambda padding: nn.Embedding(5, 3, padding_idx=padding),
    loss=squared_error,
    optimizer=MOMENTUM,
    params={"repeats": {"padding": None}, "padding": {"padding": 1}},
)
def TrainEmbedding(step: Any, tu: TestUtils) -> None:
    """A repeated index gets the sum of its gradients, and the padding index none."""
    for tokens in ([1, 3, 3, 0], [2, 2, 2, 1], [4, 1, 1, 3]):
        step(torch.tensor(tokens), tu.rand(4, 3))


class Unrolled(nn.Module):
    def __init__(self, cell: type[nn.RNNCell | nn.GRUCell]) -> None:
        super().__init__()
        self.cell = cell(2, 3)

    def forward(self, sequence: Tensor) -> Any:
        hidden = None
        for x in sequence:
            hidden = self.cell(x, hidden)
        return hidden


@training_case(
    Unrolled,
    loss=squared_error,
    optimizer=SGD,
    params={"rnn": {"cell": nn.RNNCell}, "gru": {"cell": nn.GRUCell}},
)
def TrainRecurrent(step: Any, tu: TestUtils) -> None:
    """The weights are used at each time step, and get a gradient from each."""
    for _ in range(3):
        step(tu.rand(2, 4, 2, low=-1), tu.rand(4, 3))


@training_case(
    lambda: randomised(nn.TransformerEncoderLayer(8, 2, 12, dropout=0.0, batch_first=True)),
    loss=squared_error,
    optimizer=SGD,
)
def TrainTransformerBlock_basic(step: Any, tu: TestUtils) -> None:
    """Attention, two norms and two residual paths."""
    for _ in range(3):
        step(tu.rand(2, 4, 8, low=-1), tu.rand(2, 4, 8))


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.randn(1, 2, 3, 4))

    def forward(self, x: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(self.query, x, x, is_causal=True)


@training_case(Attention, loss=squared_error, optimizer=SGD, params={"causal": {}})
@training_case(
    Attention,
    loss=squared_error,
    optimizer=SGD,
    params={"unhelped": {}},
    without=["math-attention"],
    tags=["twin"],
)
def TrainAttention(step: Any, tu: TestUtils) -> None:
    """On the CPU, PyTorch picks a fused kernel with a backward operator of its own."""
    for _ in range(3):
        step(tu.rand(1, 2, 3, 4, low=-2, high=2), tu.rand(1, 2, 3, 4))
