"""Entries that also return values from inside their calls."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import torch
from torch import Tensor

from e2e.program.entry import Entry, on_its_own
from e2e.torch_internals import dynamo, eager, tracing

Visit = Callable[[str, Tensor, bool], None]
"""Gets a value's name, the value, and whether it is wanted even if the next one is the same."""


class Points(Protocol):
    """Where to look, in one instance of a program. Names must be the same in each instance."""

    def visiting(self, visit: Visit) -> contextlib.AbstractContextManager[None]:
        """Enter it around a call, which may be traced."""

    def close(self) -> None:
        """Leave the instance as it was."""


def visited(entry: Entry, points: Points, visit: Visit, *tensors: Tensor) -> Sequence[Tensor]:
    """Make a call. Libraries take other paths under export, so all who look must take those."""
    exporting = contextlib.nullcontext() if dynamo.is_tracing() else tracing.as_if_exporting()
    with exporting, points.visiting(visit):
        return entry.function(*tensors)


def listed(entry: Entry, points: Points, *tensors: Tensor) -> tuple[Sequence[Tensor], list[str]]:
    """Make a call in eager. Gives its results, and the names of the values worth returning."""
    found: dict[str, tuple[Tensor, int, bool]] = {}

    def visit(name: str, value: Tensor, wanted: bool) -> None:
        if found and _repeats(found[last := next(reversed(found))], value):
            del found[last]
        if value.numel() and eager.memory_of(value):
            found[name] = value, eager.write_count(value), wanted

    results = visited(entry, points, visit, *tensors)
    return results, [n for n, each in found.items() if not any(_repeats(each, r) for r in results)]


def tapped(entry: Entry, points: Points, names: Sequence[str]) -> Entry:
    """It returns the named values after its own results, with a stand-in for one that is absent."""

    def function(*tensors: Tensor) -> tuple[Tensor, ...]:
        found: dict[str, Tensor] = {}

        def visit(name: str, value: Tensor, wanted: bool) -> None:
            if name in names:
                found[name] = _returnable(value)

        results = visited(entry, points, visit, *tensors)
        return *results, *(found[n] if n in found else torch.tensor([False]) for n in names)

    return replace(entry, function=on_its_own(function, entry.name))


def fitting(values: Mapping[str, Tensor], name: str, like: Tensor) -> Tensor | None:
    """What a tapped entry returned for a value, unless that is absent or has another shape."""
    value = values.get(name)
    fits = value is not None and (value.shape, value.dtype) == (like.shape, _returnable_dtype(like))
    return value if fits else None


def _repeats(earlier: tuple[Tensor, int, bool], value: Tensor) -> bool:
    tensor, count, wanted = earlier
    return not wanted and tensor is value and count == eager.write_count(value)


def _returnable(value: Tensor) -> Tensor:
    return value.detach().to(_returnable_dtype(value), copy=True)


def _returnable_dtype(value: Tensor) -> torch.dtype:
    """One that every backend can return."""
    wider = torch.float32 if value.is_floating_point() else torch.int32
    return wider if value.element_size() < 4 else value.dtype
