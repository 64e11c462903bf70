"""Constants, dtypes and operators that real models have, and importers may not expect."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, function_case, register_test_case


@function_case(
    lambda tu: tu.rand(1, 1, 2, 2) > 0.5,
    params={
        "basic": {"combine": lambda mask: mask.new_ones(()) & mask},
        "fromTensor": {"combine": lambda mask: torch.tensor(True) & mask},
        "negated": {"combine": lambda mask: ~(mask.new_zeros(()) | mask)},
    },
)
def BoolScalarAnd(mask: Tensor, combine: Callable[[Tensor], Tensor]) -> Tensor:
    """A boolean constant of rank 0, from which transformers builds its attention masks."""
    return combine(mask)


@function_case(
    lambda tu: torch.complex(tu.rand(2, 5), tu.rand(2, 5)),
    params={
        "basic": {"combine": lambda z: z.imag + 1j * z.real},
        "added": {"combine": lambda z: z + (1 - 2j)},
    },
)
def ComplexLiteral(z: Tensor, combine: Callable[[Tensor], Tensor]) -> Tensor:
    """A Python complex number is an operand."""
    return combine(z)


@function_case(
    lambda tu: tu.rand(6, low=-3, high=3),
    params={"basic": {"then": lambda q: q}, "dequantised": {"then": Tensor.dequantize}},
)
def QuantisedResult(x: Tensor, then: Callable[[Tensor], Tensor]) -> Tensor:
    """A tensor of a quantised dtype, as a result or on the way to one."""
    return then(torch.quantize_per_tensor(x, 0.05, 3, torch.qint8))


def normalised(layer: Callable[[], nn.Module]) -> nn.Module:
    nn.utils.parametrizations.weight_norm(module := layer())
    return module


@register_test_case(
    normalised,
    params={
        "transposed": {"layer": lambda: nn.ConvTranspose1d(4, 2, 4, 2, padding=1)},
        "linear": {"layer": lambda: nn.Linear(5, 3)},
    },
)
def WeightNorm(module: Any, tu: TestUtils) -> None:
    """The weight is computed in each call from its length and direction, as in vocoders."""
    module(tu.rand(1, 4, 5))


@torch.library.custom_op("e2e_cases::increment", mutates_args=["x"])
def increment(x: Tensor) -> None:
    x.add_(1)


@function_case(
    lambda tu: tu.rand(3, 2),
    params={"onView": {"part": lambda x: x[1]}, "onWhole": {"part": lambda x: x}},
)
def CustomOperator(x: Tensor, part: Callable[[Tensor], Tensor]) -> Tensor:
    """An operator of the user's own writes its argument."""
    increment(part(x))
    return x * 2
