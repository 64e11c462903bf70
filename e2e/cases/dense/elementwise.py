"""Each elementwise function on each kind of value, and on each pair of them."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from .._inputs import values
from ._values import FAR, NON_FINITE, STEPS, WIDE, each

aten = torch.ops.aten

FLOATS = (*STEPS, -20.0, 20.0, -0.9, 0.9, 1e-2, *NON_FINITE)
INTEGERS = (-WIDE, -7, -2, -1, 1, 2, 3, 8, WIDE)


def pairs(items: tuple[float, ...], *more: float) -> tuple[Tensor, Tensor]:
    """A column and a row. `more` are for the first operand alone."""
    return values(*items, *more)[:, None], values(*items)


@function_case(lambda tu: values(*FLOATS))
def DenseUnary_transcendental(x: Tensor) -> dict[str, Tensor]:
    """Outside its domain, a function gives NaN."""
    return each(
        "acos acosh asin atan atanh cos cosh erf exp exp2 expm1 log log1p log2 "
        "rsqrt sigmoid sin sinh sqrt tan tanh",
        x,
    ) | {
        "asinh": x.abs().asinh(),
        "signed asinh": x[:-3].asinh(),
        "reciprocal": (x[:-1] + 4).half().reciprocal(),
    }


@function_case(lambda tu: values(*FLOATS, *FAR, 1e10, -1e10, 8388607.5))
def DenseUnary_exact(x: Tensor) -> dict[str, Tensor]:
    """Halves are rounded to the even neighbour."""
    return each("abs ceil floor isinf isnan logical_not neg relu round sign trunc", x) | {
        "round to 1": x.round(decimals=1),
        "round to -1": x.round(decimals=-1),
        "nan_to_num": x.nan_to_num(0.5, 7.0, -8.0),
        "is 0": x == 0,
        "is not 0": x != 0,
        "bool": x.bool(),
        "double": x.double(),
        "half": x.half(),
        "convert_element_type": torch.ops.prims.convert_element_type(x, torch.float64),
    }


@function_case(lambda tu: values(*FLOATS))
def DenseUnary_activations(x: Tensor) -> dict[str, Tensor]:
    """With their options, each of which moves some of these values."""
    return {
        "celu": F.celu(x, 0.7),
        "elu": F.elu(x, 0.3),
        "selu": F.selu(x),
        "gelu": F.gelu(x[:-2]),
        "gelu of NaN": F.gelu(x[-1]),
        "hardshrink": F.hardshrink(x, 1.0),
        "hardsigmoid": F.hardsigmoid(x[:-1]),
        "hardswish": F.hardswish(x),
        "hardtanh": F.hardtanh(x[:-1], -0.3, 1.7),
        "leaky_relu": F.leaky_relu(x, 0.3),
        "logit": x.logit(0.3),
        "rrelu": F.rrelu(x, 0.1, 0.4),
        "no dropout": aten.native_dropout(x, 0.5, False)[0],
        "silu": F.silu(x),
        "softplus": F.softplus(x, 2.0, 1.0),
        "softshrink": F.softshrink(x, 0.75),
        "threshold": F.threshold(x[:-1], 0.5, -7.0),
    }


@function_case(lambda tu: pairs((*STEPS, *FAR, *NON_FINITE)))
def DenseBinary_floats(x: Tensor, y: Tensor) -> dict[str, Tensor]:
    """Every value meets every other, itself included."""
    numbers, finite, (every_x, every_y) = x[:-1], x[:-3], torch.broadcast_tensors(x, y)
    logical = "logical_and logical_or logical_xor"
    return {
        **each(f"add sub mul div eq ne ge gt le lt remainder {logical}", x, y),
        **each("maximum minimum logaddexp logaddexp2", numbers, y),
        **each("fmax fmin", every_x, every_y),
        "isclose": finite.isclose(y[:-3]),
        "loose isclose": finite.isclose(y[:-3], rtol=0.3, atol=0.2),
        "atan2": (x + 0.1).atan2(y[:-3]),
        "fmod": x.fmod(y[:-3]),
        "pow": (x.abs() + 0.125).pow(y + 0.125),
        "floor div": finite.div(y[7:-3], rounding_mode="floor"),
        "trunc div": x.div(y, rounding_mode="trunc"),
        "clamp": numbers.clamp(y[:-1], y[:-1] + 1),
        "clamp below": numbers.clamp(min=y[:-1]),
        "where": torch.where(x > 0, x, y),
        "ldexp": x.ldexp(torch.arange(-2, 3)),
        "complex": torch.view_as_real(torch.complex(every_x, every_y)),
        "polar": torch.view_as_real(torch.polar(every_x, every_y)),
    }


@function_case(lambda tu: pairs(INTEGERS, 0))
def DenseBinary_integers(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    """Of both signs, and some that need more than 32 bits."""
    small = b.abs().clamp(max=9)
    return each(
        "add sub mul eq ne ge gt le lt maximum minimum bitwise_and bitwise_or bitwise_xor "
        "logical_and logical_or logical_xor fmod remainder",
        a,
        b,
    ) | {
        "left shift": a.bitwise_left_shift(small),
        "right shift": a.bitwise_right_shift(small),
        "floor div": a.clamp(-9, 9) // b,
        "trunc div": a.clamp(-9, 9).div(b, rounding_mode="trunc"),
        "true div": a / b,
        "copysign": a.copysign(b),
        **each("abs bitwise_not sign signbit", a),
        "neg": -small,
        "int": a.int(),
    }


@function_case(lambda tu: (values(-2.7, -0.5, 0.0, 0.99, 3e9), values(math.e, dtype=torch.float64)))
def DenseLiterals_basic(x: Tensor, y: Tensor) -> dict[str, Tensor]:
    """Tensors that the program spells out reach the importer as data, not as operators."""
    return {
        "long": x.long(),
        "extremes": x[:, None] + values(1e-30, -1e30, *NON_FINITE),
        "one tiny": x + values(1e-30),
        "doubles": y * values(1 + 1e-12, 1e200, dtype=torch.float64),
        "wide": x.long() + values(WIDE, -WIDE)[:, None],
        "bools": torch.where(torch.tensor([True, False, False, True, False]), x, 7.0),
        "transposed": x[:2] + torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).t(),
    }
