"""Values and their differences in words."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from e2e.judge.pieces import PIECE
from e2e.results.records import Elements

_SHORT = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u", "complex": "c"}


def type_of(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    name = str(value.dtype).removeprefix("torch.")
    family = name.rstrip("0123456789")
    return f"{_SHORT.get(family, family)}{name[len(family) :]}[{','.join(map(str, value.shape))}]"


def differences(noun: str, wrong: Tensor, expected: Tensor, actual: Tensor) -> str:
    index = first(wrong)
    where = f", first at {_position(index)}" if index else ""
    return (
        f"{int(wrong.sum())} of {wrong.numel()} {noun} differ{where}: "
        f"eager {_shown(expected[index])}, compiled {_shown(actual[index])}"
    )


def shared_error(
    error: float, allowed: float, index: tuple[int, ...], expected: Tensor, actual: Tensor
) -> str:
    where = f", furthest at {_position(index)}" if index else ""
    return (
        f"as a whole it is {100 * error:.3g}% off, and rounding explains {100 * allowed:.3g}%"
        f"{where}: eager {_shown(expected[index])}, compiled {_shown(actual[index])}"
    )


def elements(chosen: Tensor) -> str:
    count, shown = int(chosen.sum()), 8
    if count == chosen.numel():
        return f"all {count} values" if count > 1 else "its value"
    places = ", ".join(map(_position, _first(chosen, shown)))
    return f"{count} of {chosen.numel()} values, at {places}{', ...' if count > shown else ''}"


def extent(chosen: Tensor) -> Elements:
    flat, count = chosen.reshape(-1), int(chosen.count_nonzero())
    if count == len(flat):
        return Elements(count, "f" * 16)
    marks = [
        *(part.any() for part in flat.tensor_split(32)),
        *(flat[n::32].any() for n in range(32)),
    ]
    return Elements(count, f"{sum(int(mark) << n for n, mark in enumerate(marks)):x}")


def first(chosen: Tensor) -> tuple[int, ...]:
    return _first(chosen, 1)[0]


def _first(chosen: Tensor, count: int) -> list[tuple[int, ...]]:
    """The indices of the first few. Those of all could take forty times the mask's memory."""
    found: list[int] = []
    for number, piece in enumerate(chosen.reshape(-1).split(PIECE)):
        found += (piece.nonzero()[: count - len(found), 0] + number * PIECE).tolist()
    return [tuple(map(int, np.unravel_index(flat, chosen.shape))) for flat in found]


def _position(index: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, index))}]"


def _shown(element: Tensor) -> str:
    """The shortest text that tells the element from its neighbours."""
    return str(element.numpy()[()] if element.dtype is torch.float32 else element.item())
