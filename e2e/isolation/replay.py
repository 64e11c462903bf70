"""Making a trace's calls on compiled code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from e2e.backend.interface import Executable, Program
from e2e.backend.stage_log import StageLog
from e2e.errors import HarnessError
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.archive import Archive, page_out
from e2e.reference.factory import seed
from e2e.reference.values import Place, identical
from e2e.results.records import Mismatch, Stage


@dataclass
class Replay:
    """What the calls so far have left behind, which stands if a later one is refused."""

    expected: list[Mapping[Place, Any]] = field(default_factory=list)
    actual: list[Mapping[Place, Any]] = field(default_factory=list)
    overwritten: list[Mismatch] = field(default_factory=list)

    def run(self, plan: Plan, executable: Executable, log: StageLog) -> None:
        seed(1)  # Not eager's stream: no backend may pass by drawing the same random numbers.
        archive, state = Archive(), dict[str, Any]()
        held: dict[tuple[int, str], tuple[Any, Any]] = {}
        for number, (entry, step) in enumerate(plan.steps, 1):
            log.enter(Stage.RUN)
            tensors = step.tensors(state)
            results, arguments = executable.call(entry, tensors)
            _count(entry, "results", len(results), len(step.returned()))
            _count(entry, "arguments", len(arguments), len(tensors))
            kept = executable.state()
            if missing := [name for name in plan.slots if name not in kept]:
                raise HarnessError(f"the backend's `state()` leaves out `{missing[0]}`")
            live = {("state", name): kept[name] for name in plan.slots}
            live |= step.observed(results, arguments)

            log.enter(Stage.COMPARE)
            expected = step.expected()
            actual = _copies(live, expected, self.actual[-1] if self.actual else {}, archive)
            self.expected.append(expected)
            self.actual.append(actual)
            state = {name: value for (what, name), value in actual.items() if what == "state"}
            for (origin, name), (value, copy) in list(held.items()):
                if not identical(value, copy):
                    detail = f"{name} of call {origin} was overwritten after it had been returned"
                    self.overwritten.append(Mismatch(number, "output", name, detail, "values"))
                    del held[origin, name]
                page_out()
            held |= {
                (number, n): (live["output", n], actual["output", n]) for n in step.call.steady
            }
            page_out()


def _copies(
    live: Mapping[Place, Any],
    expected: Mapping[Place, Any],
    earlier: Mapping[Place, Any],
    archive: Archive,
) -> dict[Place, Any]:
    """Most values are exactly eager's, or what they were, and then need no memory of their own."""

    def copy(place: Place, value: Any) -> Any:
        for known in (expected, earlier):
            if place in known and identical(value, known[place]):
                return known[place]
        return archive.copy(value)

    return {place: copy(place, value) for place, value in live.items()}


def _count(entry: Entry, what: str, given: int, wanted: int) -> None:
    """Values out of line would be compared with the wrong ones, and blamed on the compiler."""
    if given != wanted:
        raise HarnessError(f"the backend gave {given} {what} for {entry.name}, which has {wanted}")


class Uncompiled:
    """The program run by PyTorch just as backends get it, with its workarounds."""

    def __init__(self, program: Program | Plan) -> None:
        self.state = program.state

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        return entry.function(*args), args
