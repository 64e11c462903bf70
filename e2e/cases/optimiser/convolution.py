"""Convolutions and pools, with the padding before them and the activation after them fused in."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, function_case, register_test_case

from .._inputs import randomised
from ._sizes import Shape, inputs, signed, sized


@function_case(
    inputs(lambda c, f, h, w: [(1, c, h, w), (f, c, 3, 3), (f,)]),
    params=sized((1, 7, 17, 16), (7, 16, 7, 33), (17, 1, 1, 17)),
)
def ConvBiasRelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The border of zeros and the remainder of a tile meet at the image's edge."""
    return F.conv2d(x, weight, bias, padding=1).relu()


@function_case(
    inputs(lambda c, f, h, w: [(2, c, h, w), (f, c, 1, 1), (2, f, h, w)]),
    params=sized((17, 33, 7, 1), (16, 7, 7, 17)),
)
def ConvPointwiseResidual(x: Tensor, weight: Tensor, residual: Tensor) -> Tensor:
    """A window of one pixel turns the convolution into a matrix product."""
    return F.conv2d(x, weight) + residual


@function_case(
    inputs(lambda c, h, w: [(1, c, h, w), (c, 1, 3, 3)]), params=sized((7, 17, 33), (17, 16, 7))
)
def ConvDepthwiseStrided(x: Tensor, weight: Tensor) -> Tensor:
    """With a stride of two, the last column of an even width is padding alone."""
    return F.hardtanh(F.conv2d(x, weight, stride=2, padding=1, groups=len(weight)))


@function_case(
    inputs(lambda c, f, n: [(2, c, n), (f, c, 3)]), params=sized((7, 17, 130), (16, 1, 33))
)
def ConvCausalDilated(x: Tensor, weight: Tensor) -> Tensor:
    """The padding is on one side, and of a value that its producer would change."""
    return F.conv1d(F.pad(x.sigmoid(), (4, 0)), weight, dilation=2)


@function_case(inputs(lambda c, f, n: [(1, n, n, c), (f, c, 3, 3)]), params=sized((7, 17, 7)))
def ConvChannelsLast(x: Tensor, weight: Tensor) -> Tensor:
    """The transposes around it may be pushed through it."""
    return F.conv2d(x.permute(0, 3, 1, 2), weight, padding=1).permute(0, 2, 3, 1) * 2


def block(size: Shape) -> nn.Module:
    layers = nn.Conv2d(3, size[0], 3), nn.BatchNorm2d(size[0]), nn.Tanh(), nn.MaxPool2d(3, 2, 1)
    return randomised(nn.Sequential(*layers)).eval()


@register_test_case(block, params=sized((7, 17), (17, 16)))
def ConvNormPool(module: Any, tu: TestUtils, size: Shape) -> None:
    """Constant statistics are folded at compile time, and the pool pads with minus infinity."""
    module(signed(tu, 1, 3, size[1], size[1]))
