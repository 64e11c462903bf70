"""Moving averages and other statistics of all the calls so far."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import three_calls


class MovingAverage(nn.Module):
    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight
        self.mean = nn.Buffer(torch.rand(3))

    def forward(self, x: Tensor) -> Tensor:
        self.mean.mul_(1 - self.weight).add_(x.mean(0), alpha=self.weight)
        return x - self.mean


@register_test_case(MovingAverage, params={"basic": {"weight": 0.1}}, dynamic=[0], tier="smoke")
@register_test_case(MovingAverage, params={"slow": {"weight": 1e-5}}, dynamic=[0])
def MovingMean(module: Any, tu: TestUtils) -> None:
    """The mean divides by each call's own batch size, and even a tiny step must be taken."""
    for rows in (4, 9, 2):
        module(tu.rand(rows, 3, low=-3))


class Debiased(nn.Module):
    steps: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.steps = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.tensor(0))

    def forward(self, x: Tensor) -> Any:
        self.steps += 1
        self.mean.lerp_(x, 0.1)
        return self.mean / (1 - 0.9**self.steps)


@register_test_case(Debiased)
def DebiasedMean_basic(module: Any, tu: TestUtils) -> None:
    """An integer counter is the exponent of a float."""
    three_calls(module, tu, 3)


class Welford(nn.Module):
    n: Tensor
    mean: Tensor
    squares: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.n = nn.Buffer(torch.tensor(0))
        self.mean = nn.Buffer(torch.zeros(3, dtype=torch.float64))
        self.squares = nn.Buffer(torch.zeros(3, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        self.n += 1
        delta = x - self.mean
        self.mean += delta / self.n
        self.squares += delta * (x - self.mean)
        return self.squares / self.n


@register_test_case(Welford)
def RunningVariance_basic(module: Any, tu: TestUtils) -> None:
    """The mean is read on both sides of its update, in f64 state fed by f32 input."""
    three_calls(module, tu, 3)


class Range(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.low = nn.Buffer(torch.tensor(torch.inf))
        self.high = nn.Buffer(torch.tensor(-torch.inf))

    def forward(self, x: Tensor) -> Tensor:
        self.low.copy_(torch.minimum(self.low, x.min()))
        self.high.copy_(torch.maximum(self.high, x.max()))
        return (x - self.low) / (self.high - self.low)


@register_test_case(Range)
def ObservedRange_basic(module: Any, tu: TestUtils) -> None:
    """The state starts at the infinities."""
    for spread in (1, 3, 2):
        module(tu.rand(5, low=-spread, high=spread))


class Histogram(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.counts = nn.Buffer(torch.zeros(4, dtype=torch.int64))

    def forward(self, labels: Tensor) -> None:
        self.counts.scatter_add_(0, labels, torch.ones_like(labels))


@register_test_case(Histogram, dynamic=[0])
def CountLabels_basic(module: Any, tu: TestUtils) -> None:
    """Repeated labels all count, however many there are."""
    for length in (6, 11, 3):
        module(tu.randint(length, high=4))


@register_test_case(lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 3)))
def SpectralNorm_basic(module: Any, tu: TestUtils) -> None:
    """Each call makes one step of a power iteration, written through `out=`."""
    three_calls(module, tu, 2, 4)
