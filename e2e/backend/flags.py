"""The fewest of a variant's flags and settings with which a failure still shows."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from e2e.backend.discovery import BackendRef

_MOST_OF_ONE_SIZE = 40
_ALWAYS_KEPT = ("target", "tools")


def choices(backend: BackendRef) -> list[str]:
    """What it may go without. The target stays: other backends are asked about that."""
    settings = [f"{key} = {value}" for key, value in backend.settings if key not in _ALWAYS_KEPT]
    return [*backend.flags, *settings]


def fewest(backend: BackendRef, fails_on: Callable[[BackendRef], bool]) -> BackendRef:
    """`backend` itself is known to fail. `fails_on` is asked once about each other one."""
    everything = range(len(choices(backend)))
    fails = functools.cache(lambda kept: fails_on(keeping(backend, kept)))
    if everything and fails(()):
        return keeping(backend, ())
    kept = tuple(everything)
    for dropped in everything:
        if fails(rest := tuple(each for each in kept if each != dropped)):
            kept = rest
    # Each of these is needed beside the others, but fewer may do from among those that went.
    for size in range(1, len(kept)):
        if math.comb(len(everything), size) > _MOST_OF_ONE_SIZE:
            break
        if found := next(filter(fails, itertools.combinations(everything, size)), None):
            return keeping(backend, found)
    return keeping(backend, kept)


def keeping(backend: BackendRef, kept: Sequence[int]) -> BackendRef:
    names = [choices(backend)[index] for index in kept]
    return replace(
        backend,
        flags=tuple(flag for index, flag in enumerate(backend.flags) if index in kept),
        settings=tuple(
            (name, value)
            for name, value in backend.settings
            if name in _ALWAYS_KEPT or f"{name} = {value}" in names
        ),
    )
