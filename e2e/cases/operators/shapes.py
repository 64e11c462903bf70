"""Reshaping and padding."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import annotate_args, function_case

from .._inputs import ramp


@function_case(lambda tu: ramp(2, 3, 4))
@annotate_args([None, ([-1, -1, 4], torch.float32, True)])
def DynamicFlatten_basic(x: Tensor) -> Tensor:
    """The -1 stands for the product of two dynamic sizes."""
    return x.view(-1, 4).sum(1)


@function_case(lambda tu: ramp(1, 2, 4, 5), tier="smoke")
def ReflectPad2d_basic(x: Tensor) -> Tensor:
    """Each side has its own width, so mixing up two of them shows."""
    return F.pad(x, (2, 1, 1, 2), mode="reflect")
