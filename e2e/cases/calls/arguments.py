"""Arguments other than positional tensors."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case


class Affine(nn.Module):
    def forward(self, x: Tensor, scale: float = 2.0, *, shift: Tensor | None = None) -> Tensor:
        return x * scale if shift is None else x * scale + shift


@register_test_case(Affine, tier="smoke")
def KeywordsAndScalars_basic(module: Any, tu: TestUtils) -> None:
    """A scalar is built into compiled code, so another value needs another entry."""
    module(tu.rand(3))
    module(tu.rand(3), 0.3)
    module(shift=tu.rand(3), x=tu.rand(3))


@register_test_case(Affine)
def StaticShapes_basic(module: Any, tu: TestUtils) -> None:
    """Each static shape has an entry of its own, rank 0 too."""
    for shape in ((2, 3), (4,), (), (2, 3)):
        module(tu.rand(*shape))


@function_case(lambda tu: ({"sum": tu.rand(3), "terms": [tu.rand(3), tu.rand(3)]},))
def NestedArguments_basic(batch: dict[str, Any]) -> None:
    """A tensor inside a container is written like any other argument."""
    batch["sum"].add_(batch["terms"][0] - batch["terms"][1])


COUNTS = [lambda tu: (tu.rand(3), torch.tensor(2)), lambda tu: (tu.rand(3), torch.tensor(-5))]


@function_case(*COUNTS, params={"basic": {}})
@function_case(*COUNTS, params={"unhelped": {}}, without=["strict-export"], tags=["twin"])
def TensorAsNumber(x: Tensor, n: Tensor) -> Tensor:
    """The number is read from the tensor on each call, not once as the program is exported."""
    return x * int(n)
