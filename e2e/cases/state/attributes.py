"""Tensors kept as plain attributes, which are neither buffers nor parameters."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, annotate_args, export, register_test_case


class Doubler(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attr0 = torch.tensor(1.0)

    def double_attribute(self) -> None:
        self.attr0 *= 2.0

    def forward(self, x: Tensor) -> Tensor:
        self.double_attribute()
        return x


class MutatedAttribute(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.s = Doubler()
        self.eval()

    @export
    @annotate_args([None, ([-1, -1], torch.float32, True)])
    def forward(self, x: Tensor) -> Any:
        return self.s(x)


@register_test_case(MutatedAttribute, tier="smoke", tags=["founding"])
def MutatedAttribute_basic(module: Any, tu: TestUtils) -> None:
    """The child's attribute must read 2, 4, 8, though no output depends on it."""
    module.forward(tu.rand(4, 3))
    module.forward(tu.rand(2, 5))
    module.forward(tu.rand(7, 7))


@register_test_case(MutatedAttribute, without=["attribute-as-buffer"], tags=["twin"])
def MutatedAttribute_unhelped(module: Any, tu: TestUtils) -> None:
    """Left as a plain attribute, the write is refused by PyTorch's export."""
    MutatedAttribute_basic(module, tu)
