"""BatchNorm beside the layers that compilers fuse it with."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from .._inputs import randomised


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)

    def forward(self, x: Tensor) -> Any:
        y = self.norm(self.conv(x))
        y += x
        return y.relu_()


def twice() -> nn.Module:
    norm = nn.BatchNorm2d(4)
    return nn.Sequential(norm, nn.Conv2d(4, 4, 1), norm)


BLOCKS: dict[str, Callable[[], nn.Module]] = {
    "conv": lambda: nn.Sequential(nn.Conv2d(4, 3, 3), nn.BatchNorm2d(3), nn.ReLU(inplace=True)),
    "depthwise": lambda: nn.Sequential(
        nn.Conv2d(4, 4, 3, stride=2, groups=4, bias=False), nn.BatchNorm2d(4), nn.ReLU6()
    ),
    "beforePadding": lambda: nn.Sequential(nn.BatchNorm2d(4), nn.Conv2d(4, 2, 3, padding=1)),
    "residual": Residual,
    "sharedNorm": twice,
}


@register_test_case(
    lambda block, training: randomised(block()).train(training),
    params={
        f"{name}_{mode}": {"block": block, "training": mode == "train"}
        for name, block in BLOCKS.items()
        for mode in ("eval", "train")
    },
)
def FusedBatchNorm(module: Any, tu: TestUtils) -> None:
    """Folding the norm into the weights is right only in eval, and never across zero padding."""
    for _ in range(2):
        module(tu.rand(2, 4, 6, 5, low=-1, high=3))
