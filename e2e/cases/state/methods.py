"""Several methods on one state."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case


class Meter(nn.Module):
    total: Tensor
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.total, self.count = nn.Buffer(torch.ones(3)), nn.Buffer(torch.tensor(1))

    def step(self, x: Tensor) -> None:
        self.total += x
        self.count += 1

    def mean(self) -> Tensor:
        return self.total / self.count

    def reset(self) -> None:
        self.total.zero_()
        self.count.zero_()

    def load(self, total: Tensor) -> None:
        self.total.copy_(total)


@register_test_case(Meter, tier="smoke")
def StepAndReset_basic(module: Any, tu: TestUtils) -> None:
    """A reset stores constants, and the step after it must start from them."""
    module.step(tu.rand(3))
    module.reset()
    module.step(tu.rand(3))
    module.mean()


@register_test_case(Meter, params={"basic": {}})
@register_test_case(Meter, params={"unhelped": {}}, without=["pinned-buffers"], tags=["twin"])
def ReaderBeforeWriter(module: Any, tu: TestUtils) -> None:
    """The method that is compiled first only reads, which makes the state look constant."""
    module.mean()
    module.step(tu.rand(3))
    module.mean()


@register_test_case(Meter)
def LoadThenStep_basic(module: Any, tu: TestUtils) -> None:
    """One method replaces part of the state, and leaves the rest."""
    module.step(tu.rand(3))
    module.load(tu.rand(3))
    module.step(tu.rand(3))


class Checkpointed(Meter):
    def __init__(self) -> None:
        super().__init__()
        self.saved = nn.Buffer(torch.zeros(3))

    def save(self) -> None:
        self.saved.copy_(self.total)

    def bump(self, x: Tensor) -> None:
        self.total[1:] = x

    def restore(self) -> None:
        self.total.copy_(self.saved)


@register_test_case(Checkpointed)
def SaveAndRestore_basic(module: Any, tu: TestUtils) -> None:
    """The saved copy must not share memory with the buffer that is written next."""
    module.save()
    module.bump(tu.rand(2))
    module.restore()
    module.mean()


class Observer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.peak = nn.Buffer(torch.tensor(0.1))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self.peak.copy_(torch.maximum(self.peak, x.abs().max()))
        return x / self.peak


@register_test_case(Observer)
def WritesOnlyInTraining_basic(module: Any, tu: TestUtils) -> None:
    """One method is two programs, by the module's mode."""
    module(tu.rand(4))
    module.eval()
    module(tu.rand(4, high=9))
    module.train()
    module(tu.rand(4, high=3))
