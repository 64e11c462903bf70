"""The bugs that can be planted in one operator, derived from its schema."""

import difflib
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from e2e.torch_internals.schemas import overload

from .calls import Call, schema_of

Mutant = Callable[[Call], Call]

DIMENSIONS = ("dim", "dims", "dim1", "dim2", "dimension", "dimensions", "axis")
_NO_OPTIONS = ("layout", "device", "pin_memory", "memory_format", "generator")
# Any operator that is not here is taken for the one with the most similar name.
_RELATIVES = (
    "gt ge, lt le, eq ne, floor trunc, ceil round, add sub, mul div, fmod remainder, max min, "
    "amax amin, argmax argmin, maximum fmax, minimum fmin, any all, sum mean, cumsum cumprod, "
    "log log1p, log2 log10, exp expm1, exp2 exp, sin sinh, cos cosh, tan tanh, sqrt rsqrt, "
    "erf tanh, sigmoid tanh, relu abs, sign trunc, isnan isinf, logical_or logical_xor, "
    "bitwise_or bitwise_xor, scatter scatter_add, _softmax _log_softmax, mean prod"
)
_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "is 0 if tiny": lambda c: 0.0 if isinstance(c, float) and abs(c) < 1e-6 else c,
    "is kept in the range of f16": lambda c: (
        max(-65504.0, min(c, 65504.0)) if isinstance(c, float) and math.isfinite(c) else c
    ),
    "is finite": lambda c: math.copysign(3.4e38, c) if math.isinf(c) else c,
    "has three digits": lambda c: float(f"{c:.3g}") if isinstance(c, float) else c,
    "is rounded to f32": lambda c: torch.tensor(c).item() if isinstance(c, float) else c,
    "loses its fraction": lambda c: type(c)(math.trunc(c)) if math.isfinite(c) else c,
    "has 32 bits": lambda c: (c + 2**31) % 2**32 - 2**31 if isinstance(c, int) else c,
    "loses its sign": abs,
}


def mutants_of(operator: str, others: Collection[str]) -> dict[str, Mutant]:
    """By what is wrong. `others` are the operators among which its relative is sought."""
    if not overload(operator)._schema.returns:
        return {}  # An assertion, which importers leave out.
    schema = [each for each in schema_of(operator) if each.name not in _NO_OPTIONS]
    found = {
        f"{each.name} {wrong}": _changing(each.name, change)
        for each in schema
        for wrong, change in _of_argument(each)
    }
    for one, other in itertools.pairwise(schema):
        if str(one.type) == str(other.type):
            found[f"{one.name} and {other.name} are swapped"] = _swapping(one.name, other.name)
    if relative := _relative(operator, others):
        found[f"is taken for {relative}"] = lambda call: replace(call, operator=relative)
    found["takes NaN for 0"] = _reading(lambda t: t.nan_to_num(0, math.inf, -math.inf))
    found["takes infinity for a number"] = _reading(lambda t: t.nan_to_num(math.nan))
    return found


def _of_argument(argument: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    kind = str(argument.real_type)
    if kind.endswith("bool]") and kind.startswith("List"):
        yield "is reversed", lambda flags: flags[::-1]
    elif "bool" in kind:
        yield from (("is always False", lambda _: False), ("is always True", lambda _: True))
        return
    if argument.has_default_value() or kind.startswith("Optional"):
        yield "is dropped", lambda _: argument.default_value
    if "List" in kind and "bool" not in kind:
        yield "is reversed", lambda items: items and items[::-1]
        yield "is its first item throughout", lambda items: items and [items[0]] * len(items)
    if "int" in kind.lower():
        yield "is one more", _each(lambda n: n + 1)
        yield "is 0 if negative", _each(lambda n: max(n, 0))
        if argument.name in DIMENSIONS:
            yield "is the last", _each(lambda _: -1)
            yield "is the last if negative", _each(lambda n: max(n, -1))
    elif "str" in kind and not kind.startswith("Optional") and not argument.has_default_value():
        yield from ((f"is always {how}", lambda _, how=how: how) for how in ("sum", "amax"))
    elif any(each in kind for each in ("number", "float", "Tensor")):
        yield from ((wrong, _each(change)) for wrong, change in _CONSTANTS.items())


def _each(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [apply(item) for item in value]
        return change(value) if type(value) in (int, float) else value

    return apply


def _changing(name: str, change: Callable[[Any], Any]) -> Mutant:
    return lambda call: call.having(**{name: change(call.arguments[name])})


def _swapping(one: str, other: str) -> Mutant:
    return lambda call: call.having(**{one: call.arguments[other], other: call.arguments[one]})


def _reading(change: Callable[[Tensor], Tensor]) -> Mutant:
    def read(tensor: Tensor) -> Tensor:
        return (
            change(tensor) if tensor.is_floating_point() and not tensor.isfinite().all() else tensor
        )

    return lambda call: call.with_tensors(read)


@functools.cache
def _signature(operator: str) -> list[str]:
    return [str(each.type) for each in schema_of(operator)]


def _relative(operator: str, others: Collection[str]) -> str | None:
    own = operator.split(".")[1]
    pairs = [pair.split() for pair in _RELATIVES.split(", ")]
    named = [pair[1 - pair.index(own)] for pair in pairs if own in pair]
    packets = [getattr(torch.ops.aten, name) for name in named]
    listed = [str(getattr(packet, each)) for packet in packets for each in packet.overloads()]
    alike = [
        name
        for name in (*listed, *sorted(others))
        if name.split(".")[1] != own and _signature(name) == _signature(operator)
    ]
    closest = difflib.get_close_matches(operator, alike, 1, 0)
    return next((name for name in alike if name in listed), closest[0] if closest else None)
