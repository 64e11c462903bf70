"""State in nested, shared and tied modules, and in containers."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import three_calls


class Total(nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.zeros(3))

    def forward(self, x: Tensor) -> Tensor:
        self.total += x
        return self.total * 0.5


@register_test_case(lambda: nn.Sequential(nn.Sequential(nn.Tanh(), nn.Sequential(Total()))))
def NestedState_basic(module: Any, tu: TestUtils) -> None:
    """The buffer is three modules down."""
    three_calls(module, tu, 3)


@register_test_case(lambda: nn.Sequential(Total(), Total(), Total()), tier="smoke")
def EqualBuffers_basic(module: Any, tu: TestUtils) -> None:
    """Three buffers start out equal, and must not be merged into one."""
    three_calls(module, tu, 3)


@register_test_case(lambda: nn.Sequential(*[Total()] * 2))
def SharedModule_basic(module: Any, tu: TestUtils) -> None:
    """One module runs twice in a call, and the second run sees the first one's write."""
    three_calls(module, tu, 3)


def tied_totals() -> nn.Module:
    first, second = Total(), Total()
    second.total = first.total
    return nn.Sequential(first, nn.Tanh(), second)


@register_test_case(tied_totals)
def TiedBuffer_basic(module: Any, tu: TestUtils) -> None:
    """Two modules hold one tensor."""
    three_calls(module, tu, 3)


class TiedHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(5, 3), nn.Linear(3, 5, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens: Tensor) -> Any:
        return self.head(self.embed(tokens))


@register_test_case(TiedHead)
def TiedParameter_basic(module: Any, tu: TestUtils) -> None:
    """One parameter has two names, and is only read."""
    module(tu.randint(4, high=5))


@register_test_case(lambda: nn.Sequential(Total(), Total()))
def CallChildDirectly_basic(module: Any, tu: TestUtils) -> None:
    """A child called on its own shares its state with the whole."""
    module(tu.rand(3))
    module[1](tu.rand(3))
    module(tu.rand(3))


class InContainers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = [torch.zeros(3), torch.ones(3)]
        self.extremes = {"low": torch.zeros(3)}

    def forward(self, x: Tensor) -> Tensor:
        self.layers[1].add_(x)
        self.extremes["low"] = torch.minimum(self.extremes["low"], x)
        return self.layers[0] + self.layers[1] + self.extremes["low"]


@register_test_case(InContainers)
def StateInContainers_basic(module: Any, tu: TestUtils) -> None:
    """Tensors in a list and a dict are state, written in place or replaced."""
    three_calls(module, tu, 3)


def hooked() -> nn.Module:
    def remember(module: Any, args: Any, output: Tensor) -> None:
        module.peak.copy_(torch.maximum(module.peak, output.detach().abs().max()))

    layer = nn.Linear(3, 2)
    layer.register_buffer("peak", torch.zeros(()))
    layer.register_forward_hook(remember)
    return nn.Sequential(layer, nn.ReLU())


@register_test_case(hooked)
def WrittenByHook_basic(module: Any, tu: TestUtils) -> None:
    """A forward hook keeps a statistic, as calibration for quantisation does."""
    three_calls(module, tu, 4, 3)
