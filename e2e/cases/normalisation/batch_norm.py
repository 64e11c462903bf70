"""BatchNorm."""

from typing import Any

import torch
from torch import nn

from e2e import TestUtils, register_test_case

from .._inputs import randomised


@register_test_case(lambda: nn.BatchNorm2d(100).eval(), tier="smoke", tags=["founding"])
def BatchNorm2dEval_basic(module: Any, tu: TestUtils) -> None:
    """It must export, be saved and compile. Zeros give zeros under most miscompiles: see the twin."""
    module(torch.zeros(20, 100, 35, 45))


@register_test_case(lambda: randomised(nn.BatchNorm2d(100)).eval(), tier="smoke", tags=["founding"])
def BatchNorm2dEval_random(module: Any, tu: TestUtils) -> None:
    """Each of weight, bias, mean and variance must reach its own channel."""
    module(torch.randn(20, 100, 35, 45))


@register_test_case(lambda: randomised(nn.BatchNorm2d(3)), tier="smoke")
def BatchNorm2dTrain_basic(module: Any, tu: TestUtils) -> None:
    """The output uses the biased batch variance, and the running variance the unbiased one."""
    for _ in range(3):
        module(tu.rand(2, 3, 4, 5, low=-1, high=3))
