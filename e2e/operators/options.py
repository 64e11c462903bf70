"""The values that an operator's options may take, going by their types and names."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from e2e.operators.calls import Call, Operand
from e2e.operators.programs import is_pointwise
from e2e.torch_internals import schemas

_FIXED = re.compile(
    r"cudnn|benchmark|deterministic|allow_tf32|sparse|non_blocking|copy|half_to_float|unsafe|"
    r"check_errors|implicit|sorted|^scales|dropout_p|^(N|C|HxW)$|transposed|use_mask|fill_value"
    r"|^expand\d|sumdim|unroll"
)
"""They change nothing, leave the answer open, or must agree with a shape and are not checked."""
_DIMENSION = re.compile(r"^(\w+_)?dim(s|ension|\d)?$|^axis|^source$|^destination$")
_POSITIVE = re.compile(r"stride|dilation|group|kernel|step|chunks|factor|split_size|pooled")
_WINDOW = frozenset({"kernel_size", "stride", "padding", "dilation"})
_WORDS: Mapping[str, Sequence[str]] = {
    "approximate": ("none", "tanh"),
    "rounding_mode": ("floor", "trunc"),
    "reduce": ("sum", "prod", "mean", "amax", "amin", "add", "multiply"),
    "mode": ("constant", "reflect", "replicate", "circular"),
    "padding": ("same", "valid"),
    "indexing": ("ij", "xy"),
    "norm": ("forward", "ortho"),
}
_DTYPES = (torch.float64, torch.float16, torch.int64, torch.bool)
_TRIES = 12
"""Combinations that are drawn for each that is wanted, since eager refuses many."""


def choices(call: Call) -> dict[str, list[Any]]:
    """For each option, the values worth trying. Eager may refuse any of them."""
    found = {}
    for each in schemas.parameters(call.function):
        # A gradient has the dtype of the input, which the backward operator is only told.
        idle = ("Device", "Layout", "Generator", *["ScalarType"] * bool(call.backward))
        if each.kind not in idle and each.name != "pin_memory":
            value = call.arguments.get(each.name, each.default)
            values = [] if _FIXED.search(each.name) else _values(call, each, value)
            # Eager does not check that it has the statistics that it needs.
            absent = each.optional and not each.name.startswith("running_")
            absent &= bool(values) or value is not None
            found[each.name] = [*values, *[None] * (absent and not each.is_list)]
    return {name: values for name, values in found.items() if values}


def has_window(call: Call) -> bool:
    return len(_WINDOW.intersection(each.name for each in schemas.parameters(call.function))) > 2


def combined(seeds: Sequence[Call], count: int, valid: Callable[[Call], bool]) -> Iterator[Call]:
    """Calls that try each value of an option, and then each pair of values, as far as they go."""
    draws = random.Random(seeds[0].tested)
    options = [choices(seed) for seed in seeds]
    tried: set[object] = set()
    for in_pairs in (False, True):
        for _ in range(_TRIES * count):
            at = draws.randrange(len(seeds)) if draws.random() < 0.7 else 0
            chosen = {
                # An option that is given often overrides the others.
                name: None if None in values and draws.random() < 0.4 else draws.choice(values)
                for name, values in options[at].items()
                if len(options[at]) < 3 or draws.random() < 0.75
            }
            words = [f"{name}={value}" for name, value in chosen.items()]
            new = set(itertools.combinations(words, 1 + in_pairs)) - tried
            if count and new and valid(call := seeds[at].having(**chosen)):
                tried |= new
                count -= 1
                yield call


def _values(call: Call, parameter: schemas.Parameter, value: Any) -> Sequence[Any]:
    name, kind = parameter.name, parameter.kind
    rank = len((call.operands or [Operand("f32")])[0].shape)
    if kind == "bool" and parameter.is_list:
        return []
    if kind == "int" and _DIMENSION.search(name):
        dims = range(-rank - 1, rank + 1)
        if not parameter.is_list:
            return dims
        turned = [*range(1, rank), 0]
        return [*([d] for d in dims), [0, -1], [-1, -2], [], turned, [d - rank for d in turned]]
    if kind == "int":
        return _lists(name, value, rank) if parameter.is_list else _integers(name)
    if kind == "float" and parameter.is_list:
        count = len(value or ())
        return [[1.5] * count, [0.5, 2.0, 1.25][:count]] if value else []
    if kind in ("number", "float") and not parameter.is_list:
        numbers = _numbers(name, is_pointwise(call.function))
        return list(map(float, numbers)) if kind == "float" else numbers
    return {"bool": (False, True), "str": _WORDS.get(name, ()), "ScalarType": _DTYPES}.get(kind, ())


def _integers(name: str) -> Sequence[int]:
    if name in ("start", "end"):
        return -100, -2, 0, 1, 3, 2**63 - 1
    if name in ("reduction", "mode", "interpolation_mode", "padding_mode"):
        return 0, 1, 2
    return (1, 2, 3) if _POSITIVE.search(name) else (-2, -1, 0, 1, 2, 3)


def _lists(name: str, value: Sequence[int] | None, rank: int) -> Sequence[list[int]]:
    if name in ("size", "shape", "sizes", "normalized_shape", "split_sizes"):
        own = list(value or ())
        return [own[::-1], [-1], [*own[:1], -1], [-1, 1, *own[-1:]], [2, *own]]
    count = len(value or ()) or max(rank - 2, 1)
    if name == "pad" or (name == "padding" and count > max(rank - 2, 1)):
        cycles: Sequence[Sequence[int]] = ((1, 2, 0), (0, 1, 2), (2, 2, 1), (-1, 2, 0), (1, -1, 1))
    elif name == "output_padding":
        cycles = ((0,), (1,), (0, 1), (1, 0))
    elif name == "padding":
        cycles = ((0,), (1,), (3,), (0, 1), (1, 0), (2, 1), (1, 3), (4, 0))
    elif name == "output_size":
        cycles = ((1,), (2, 3), (3, 1), (5, 7), (12, 4))
    elif name == "shifts":
        cycles = ((1,), (-2, 1), (0, 3), (11,))
    else:
        cycles = ((1,), (2,), (3,), (1, 2), (2, 1), (3, 2), (1, 3))
    lists = [list(itertools.islice(itertools.cycle(each), count)) for each in cycles]
    lists += [[1]] if name == "padding" else []  # One value stands for all.
    return [each for n, each in enumerate(lists) if each not in lists[:n]]


def _numbers(name: str, pointwise: bool) -> Sequence[float]:
    if name in ("eps", "momentum", "iou_threshold", "label_smoothing"):
        return 0.125, 0.5
    if name in ("p", "ord", "norm_type"):
        return 0, 1, 2, 3, 0.5, -1, math.inf, -math.inf
    return (0, 1, -1, 2, -3, 3.0, 0.5, -2.5) if pointwise else (0, 1, 3, 0.5, -1.5)
