"""Finding where a compiled model leaves eager, by observing values inside it.

Observing a value makes the compiler produce it, which can undo the very fusion that is at fault.
"""

import bisect
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from e2e.inspection.records import Key, ObservedValues, Operation

_MOST_LAYERS, _FEWEST_LAYERS = 200, 4

Observe = Callable[[Collection[Key]], ObservedValues]


@dataclass(frozen=True)
class Location:
    first_wrong: Operation | None = None
    """The first whose value was seen to be wrong."""
    hidden_by: Operation | None = None
    """The first which, once observed, makes the fault go away."""


def layer_ends(operations: Sequence[Operation]) -> list[int]:
    """The positions after which the program leaves a module. Without enough of those, any."""
    paths = [operation.site.module for operation in operations]
    ends = [
        position
        for position, (path, following) in enumerate(zip(paths, [*paths[1:], None], strict=False))
        if following is None or (path and not f"{following}.".startswith(f"{path}."))
    ]
    ends = ends if len(ends) >= _FEWEST_LAYERS else list(range(len(paths)))
    return ends[:: -(len(ends) // (_MOST_LAYERS + 1) + 1)][::-1]


def locate(
    operations: Sequence[Operation], observe: Observe, layers: ObservedValues | None
) -> Location:
    """Bisects over cuts through the program. `layers` hints at where to look."""
    positions = {operation.key: position for position, operation in enumerate(operations)}
    last = len(operations) - 1

    @functools.cache
    def at(cut: int) -> ObservedValues:
        # All that the rest of the program needs, so that a fault before the cut has to show.
        needed = [each for each in operations[:cut] if each.last_use > cut]
        return observe([each.key for each in (*needed, operations[cut])])

    def first(holds: Callable[[int], bool], start: int) -> int | None:
        low, high = _bracket(layers, positions, last)
        if high < start or not holds(high):
            low, high = max(low, high), last
            if not holds(high):
                return None
        if low >= start and holds(low):
            low, high = start - 1, low
        return bisect.bisect_left(range(high), True, max(low + 1, start), key=holds)

    disturbed = first(lambda cut: bool(at(cut).wrong) or not at(cut).persists, 0)
    if disturbed is None:
        return Location()
    hidden_by = None if at(disturbed).wrong else operations[disturbed]
    cut = first(lambda cut: bool(at(cut).wrong), disturbed) if hidden_by else disturbed
    if cut is None:
        return Location(None, hidden_by)
    return Location(operations[min(positions[key] for key in at(cut).wrong)], hidden_by)


def _bracket(
    layers: ObservedValues | None, positions: dict[Key, int], last: int
) -> tuple[int, int]:
    """The last layer that was right, and the first that was wrong."""
    if not (layers and layers.wrong):
        return -1, last
    high = min(positions[key] for key in layers.wrong)
    return max((positions[key] for key in layers.errors if positions[key] < high), default=-1), high
