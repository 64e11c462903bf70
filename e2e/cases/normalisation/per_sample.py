"""The layers that normalise each sample by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from e2e import TestUtils, Tolerance, register_test_case

from .._inputs import randomised


def build(layer: Callable[[], nn.Module]) -> nn.Module:
    return randomised(layer())


def row(layer: Callable[[], nn.Module], *shapes: Sequence[int], size: float = 1) -> dict[str, Any]:
    return {"layer": layer, "shapes": shapes, "size": size}


def feed(module: Any, tu: TestUtils, shapes: Sequence[Sequence[int]], size: float) -> None:
    dtype = next((parameter.dtype for parameter in module.parameters()), torch.float32)
    for shape in shapes:
        module(tu.rand(*shape, low=-size, high=3 * size).to(dtype))


@register_test_case(
    build,
    params={
        "basic": row(lambda: nn.InstanceNorm1d(2), (1, 2, 3)),
        "affine": row(lambda: nn.InstanceNorm2d(3, affine=True), (2, 3, 4, 5)),
        "volumes": row(lambda: nn.InstanceNorm3d(2, affine=True), (2, 2, 3, 2, 4)),
        "unbatched": row(lambda: nn.InstanceNorm2d(3, affine=True), (3, 4, 5)),
        "tracked": row(
            lambda: nn.InstanceNorm1d(3, affine=True, track_running_stats=True), *[(2, 3, 6)] * 3
        ),
        "trackedEval": row(
            lambda: nn.InstanceNorm1d(3, affine=True, track_running_stats=True).eval(), (2, 3, 6)
        ),
    },
)
def InstanceNorm(module: Any, tu: TestUtils, shapes: Any, size: float) -> None:
    """Statistics are by sample and channel; running ones, if kept, average over the samples."""
    feed(module, tu, shapes, size)


@register_test_case(
    build,
    params={
        "basic": row(lambda: nn.GroupNorm(2, 6), (2, 6, 3, 4)),
        "oneGroup": row(lambda: nn.GroupNorm(1, 4), (3, 4, 5)),
        "groupPerChannel": row(lambda: nn.GroupNorm(4, 4, affine=False), (2, 4, 5)),
        "features": row(lambda: nn.GroupNorm(2, 8), (3, 8)),
        "tinyVariance": row(lambda: nn.GroupNorm(2, 4), (2, 4, 5), size=1e-3),
    },
)
def GroupNorm(module: Any, tu: TestUtils, shapes: Any, size: float) -> None:
    """Statistics are by group of neighbouring channels, and weights by channel."""
    feed(module, tu, shapes, size)


@register_test_case(build, params={"basic": row(lambda: nn.LayerNorm(6), (2, 3, 6))}, tier="smoke")
@register_test_case(
    build,
    params={
        "twoDims": row(lambda: nn.LayerNorm([3, 4]), (2, 3, 4)),
        "noBias": row(lambda: nn.LayerNorm(5, bias=False), (3, 5)),
        "noAffine": row(lambda: nn.LayerNorm(5, elementwise_affine=False), (5,)),
        "tinyVariance": row(lambda: nn.LayerNorm(6), (3, 6), size=1e-3),
        "f16": row(lambda: nn.LayerNorm(64).half(), (2, 64), size=100),
    },
)
def LayerNorm(module: Any, tu: TestUtils, shapes: Any, size: float) -> None:
    """Statistics are over the last dimensions; in f16 their squares would overflow."""
    feed(module, tu, shapes, size)


@register_test_case(
    build,
    params={
        "basic": row(lambda: nn.RMSNorm(6, eps=1e-6), (2, 3, 6)),
        "twoDims": row(lambda: nn.RMSNorm([3, 4], elementwise_affine=False), (2, 3, 4)),
    },
)
@register_test_case(
    build,
    params={"defaultEps": row(lambda: nn.RMSNorm(6), (3, 6), size=2e-4)},
    tolerance=Tolerance(rtol=1e-4, reason="a float64 run has another eps, so it settles nothing"),
)
def RmsNorm(module: Any, tu: TestUtils, shapes: Any, size: float) -> None:
    """No mean is taken off, and eps is by default that of the dtype."""
    feed(module, tu, shapes, size)


@register_test_case(
    build,
    params={
        "layer": row(lambda: nn.LayerNorm(4), (2, 3, 4), (5, 7, 4)),
        "rms": row(lambda: nn.RMSNorm(4, eps=1e-6), (2, 3, 4), (5, 7, 4)),
    },
    dynamic=[0, 1],
)
@register_test_case(
    build,
    params={
        "group": row(lambda: nn.GroupNorm(2, 4), (2, 4, 3), (3, 4, 7)),
        "instance": row(lambda: nn.InstanceNorm1d(4, affine=True), (2, 4, 3), (3, 4, 7)),
    },
    dynamic=[0, 2],
)
def DynamicNorm(module: Any, tu: TestUtils, shapes: Any, size: float) -> None:
    """Batch and length change from call to call."""
    feed(module, tu, shapes, size)
