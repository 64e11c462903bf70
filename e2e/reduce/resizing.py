"""Candidates with smaller tensors and simpler values. Eager PyTorch weeds out the ill-formed."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from e2e.sketch import literals, syntax
from e2e.sketch.records import Data, Sketch

# Eager does not check these operators' indices, and would write out of bounds.
_UNCHECKED = re.compile(r"max_(un)?pool|embedding_(bag|dense)")
_SMALL = (1, 2, 3)
# A literal this small is more often a dimension than a size.
_LEAST_LITERAL = 4


def smaller(sketch: Sketch) -> Iterator[Sketch]:
    """The boldest first. Sizes that are equal, or tied as a convolution's are, change together."""
    shapes = [data.shape for _, data in sketch.inputs()]
    fixed = {size for shape in shapes for size in shape[2:]} if _has_indices(sketch) else set()
    sizes = sorted({size for shape in shapes for size in shape if size > 1} - fixed, reverse=True)
    if any("embedding" in step.operator for step in sketch.steps):
        changes: Iterator[Mapping[int, int]] = iter(())
    else:
        changes = _changes(sizes)
    for change in changes:
        numbers = {old: new for old, new in change.items() if old >= _LEAST_LITERAL}
        if (renumbered := _renumbered(sketch, numbers)) is not None:
            yield _cropped(renumbered, change)
        yield _cropped(sketch, change)
    for size in sizes:
        # The element that matters may be in the second half.
        yield _cropped(sketch, {size: (size + 1) // 2}, from_end=True)
        axes = {a - len(s) for s in shapes for a, each in enumerate(s) if each == size}
        for axis, new in itertools.product(sorted(axes) if len(axes) > 1 else (), _SMALL):
            if new < size:
                yield _cropped(sketch, {size: new}, axis=axis)


def simpler(sketch: Sketch) -> Iterator[Sketch]:
    """All tensors at once and then each: counting up, so that a value shows where it came from."""
    names = [
        name
        for name, data in sketch.inputs()
        if not _simple(data) and not (data.array.dtype.kind == "i" and _has_indices(sketch))
    ]
    names = list(dict.fromkeys(names))
    groups = [names] * (len(names) > 1) + [[name] for name in names]
    for group, make in itertools.product(groups, (_ramp, _signs, _rounded, _ones)):
        yield _refilled(sketch, group, make)


def _changes(sizes: list[int]) -> Iterator[Mapping[int, int]]:
    for new in _SMALL:
        if len(change := {size: new for size in sizes if size > new}) > 1:
            yield change
    for size in sizes:
        yield from ({size: new} for new in sorted({*_SMALL, size // 2}) if new < size)
    for (large, small), new in itertools.product(itertools.combinations(sizes, 2), _SMALL):
        if new < small:
            yield {large: large - small + new, small: new}
            if large % small == 0:
                yield {large: large // small * new, small: new}


def _cropped(
    sketch: Sketch, change: Mapping[int, int], axis: int | None = None, from_end: bool = False
) -> Sketch:
    def crop(_: str, data: Data) -> Data:
        shape = tuple(
            change.get(size, size) if axis in (None, index - len(data.shape)) else size
            for index, size in enumerate(data.shape)
        )
        if shape == data.shape:
            return data
        window = tuple(slice(-size, None) if from_end else slice(size) for size in shape)
        return Data(data.dtype, data.array[window])

    return sketch.with_inputs(crop)


def _renumbered(sketch: Sketch, numbers: Mapping[int, int]) -> Sketch | None:
    edited = sketch
    for key, method in sketch.methods.items():
        steps = [replace(s, code=syntax.renumbered(s.code, numbers)) for s in method.steps]
        if [s.code for s in steps] != [syntax.renumbered(s.code, {}) for s in method.steps]:
            edited = edited.with_method(key, replace(method, steps=steps))
    return None if edited is sketch else edited


def _has_indices(sketch: Sketch) -> bool:
    unchecked = any(_UNCHECKED.search(step.operator) for step in sketch.steps)
    return unchecked and any(data.array.dtype.kind == "i" for _, data in sketch.inputs())


def _simple(data: Data) -> bool:
    with np.errstate(invalid="ignore"):
        whole = data.array.dtype.kind != "c" and bool((data.array % 1 == 0).all())
    few = data.array.size <= 4 and bool((abs(data.array) < 100).all())
    return whole and (few or literals.pattern(data) is not None)


def _refilled(
    sketch: Sketch, names: list[str], make: Callable[[NDArray[Any], int], NDArray[Any]]
) -> Sketch:
    starts = itertools.count(1, 10)

    def refill(name: str, data: Data) -> Data:
        if name not in names:
            return data
        start = next(starts) + 10 * list(dict(sketch.inputs())).index(name) * (len(names) == 1)
        return replace(data, array=np.asarray(make(data.array, start)).astype(data.array.dtype))

    return sketch.with_inputs(refill)


def _ramp(array: NDArray[Any], start: int) -> NDArray[Any]:
    return np.arange(start, start + array.size).reshape(array.shape)


def _signs(array: NDArray[Any], _: int) -> NDArray[Any]:
    small = array.dtype.kind in "if" and array.size <= literals.INLINE
    return np.sign(array) if small else array


def _rounded(array: NDArray[Any], _: int) -> NDArray[Any]:
    return array.round(1) if array.dtype.kind == "f" and array.size <= literals.INLINE else array


def _ones(array: NDArray[Any], _: int) -> NDArray[Any]:
    return np.ones_like(array)
