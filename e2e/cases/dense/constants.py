"""Each place where an operator takes a Python number, with numbers that are easily lost."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import TestUtils, function_case

from ._values import FRACTION, HUGE, NON_FINITE, TINY, WIDE, each

aten = torch.ops.aten

CONSTANTS: Mapping[str, Mapping[str, Any]] = {
    "tiny": {"c": TINY, "dtype": torch.float32},
    "huge": {"c": HUGE, "dtype": torch.float32},
    "fraction": {"c": FRACTION, "dtype": torch.float64},
}
OPERANDS = {
    **CONSTANTS,
    "infinite": {"c": math.inf, "dtype": torch.float32},
    "wide": {"c": WIDE, "dtype": torch.int64},
}


def around(tu: TestUtils, c: float, dtype: torch.dtype) -> Tensor:
    """The constant, its neighbours near and far, and plain numbers."""
    if not dtype.is_floating_point:
        return torch.tensor([c, c - 1, c + 1, 2 * c + 5, -c, 0, 1, -1, 2, 3, -7, 9], dtype=dtype)
    near = [c * factor for factor in (1, 0.5, 0.998, 1 + 4e-9, 1 - 4e-9, 3.25)]
    return torch.tensor([*near, 0, 1, -2.25, 1e5, *NON_FINITE], dtype=dtype)


@function_case(around, params=OPERANDS)
def DenseConstant(x: Tensor, c: Any) -> dict[str, Tensor]:
    """As an operand. Both overloads of an operator reach importers."""
    results: dict[str, Tensor] = each("add sub mul div eq ne ge gt le lt", x, c)
    for name in ("add", "sub"):
        scalar: Callable[..., Tensor] = getattr(aten, name).Scalar
        results[f"{name}.Scalar"] = scalar(x, c)
        results[f"{name}.Scalar alpha"] = scalar(x, 2, c)
        results[f"{name} alpha"] = getattr(x, name)(x.flip(0), alpha=c)
    numbers = x[:-1]
    return results | {
        "mul.Scalar": aten.mul.Scalar(x, c),
        "div.Scalar": aten.div.Scalar(x, c),
        "rsub": c - x.float(),
        "clamp below": numbers.clamp(min=c),
        "clamp above": numbers.clamp(max=c),
        "hardtanh below": aten.hardtanh(numbers, c, max(2 * c, 5)),
        "hardtanh above": aten.hardtanh(numbers, min(-c, -5), c),
        "masked_fill": x.masked_fill(x > 0, c),
        "full_like": torch.full_like(x, c),
        "full": torch.full([2], c, dtype=x.dtype) + x[5],
        "pad": aten.constant_pad_nd(x, [1, 2], c),
        "scatter": x.scatter(0, torch.arange(2), c),
    }


@function_case(around, params={**CONSTANTS, "wide": {"c": WIDE, "dtype": torch.float32}})
def DenseOption(x: Tensor, c: Any) -> dict[str, Tensor]:
    """As an option of an operator."""
    finite, plain = x[:-3], x[-7:-4]
    rows, ones = plain.float().expand(1, 3, 3), torch.ones_like(finite)
    return {
        "leaky_relu": F.leaky_relu(x, c),
        "elu alpha": aten.elu(x, c),
        "elu scale": aten.elu(x, 1, c),
        "elu input_scale": aten.elu(x / 4, 1, 1, c),
        "rrelu lower": F.rrelu(finite, abs(c), abs(c)),
        "rrelu upper": F.rrelu(finite, 0, abs(c)),
        "isclose rtol": finite.isclose(ones, abs(c), 0.0),
        "isclose atol": finite.isclose(ones - 1, 0.0, abs(c)),
        "addbmm beta": torch.addbmm(rows[0], rows * 0, rows, beta=c),
        "addbmm alpha": torch.addbmm(rows[0] * 0, rows, rows, alpha=c),
        "rms_norm": F.rms_norm(plain * min(abs(c), 1), [3], eps=c),
        "layer_norm": F.layer_norm(x[:2], [2], eps=abs(c)),
        "power": (1 - x.abs() / 1e4).abs() ** min(c, HUGE),
        "base": abs(c) ** finite.clamp(-2, 2),
        "remainder": x.float() % c,
        "floor div": finite[5:].div(c, rounding_mode="floor"),
    }


@function_case(lambda tu: -tu.rand(1, 2, 2) - 0.5)
def DenseOption_infinite(x: Tensor) -> dict[str, Tensor]:
    """On small negative values, where the largest float would give a finite result."""
    x = x / 4
    return {
        "leaky_relu": F.leaky_relu(x, math.inf),
        "elu alpha": aten.elu(x, math.inf),
        "addbmm beta": torch.addbmm(x[0], x, x, beta=math.inf),
        "addbmm alpha": torch.addbmm(x[0], x, x, alpha=math.inf),
        "rms_norm": F.rms_norm(x, [2], eps=math.inf),
        "norm": aten.norm.ScalarOpt_dim(x, math.inf, [1]),
        "base": math.inf**-x,
    }
