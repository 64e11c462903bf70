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
from e2e.reference.values import UNOBSERVED, Place, identical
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
        held: list[dict[str, tuple[Any, Any]]] = []
        for number, (_, step) in enumerate(plan.steps, 1):
            log.enter(Stage.RUN)
            live = left_by(executable, plan, number - 1, state)
            log.enter(Stage.COMPARE)
            expected = step.expected()
            # What is overwritten stays so. It is looked for after 1, 2, 4, ... calls, and the last.
            last = number == len(plan.steps)
            if number.bit_count() > 1 and not last:
                live |= {("state", name): self.actual[-1]["state", name] for name in plan.weights}
            actual = _copies(live, expected, self.actual[-1] if self.actual else {}, archive)
            self.expected.append(expected)
            self.actual.append(actual)
            state = {name: value for (what, name), value in actual.items() if what == "state"}
            ages = range(1, number) if last else (2**n for n in range((number - 1).bit_length()))
            for origin in sorted(number - age for age in ages):
                self._look_again(held[origin - 1], origin, number)
            held.append({n: (live["output", n], actual["output", n]) for n in step.call.steady})
            page_out()

    def _look_again(self, held: dict[str, tuple[Any, Any]], origin: int, number: int) -> None:
        for name, (value, copy) in list(held.items()):
            if not identical(value, copy):
                detail = f"{name} of call {origin} was overwritten after it had been returned"
                self.overwritten.append(Mismatch(number, "output", name, detail, "values"))
                del held[name]
            page_out()


def left_by(
    executable: Executable, plan: Plan, number: int, state: Mapping[str, Any]
) -> dict[Place, Any]:
    """Make the call of that index, after one that left `state`. The values are not copies."""
    entry, step = plan.steps[number]
    tensors = step.tensors(state)
    results, arguments = executable.call(entry, tensors)
    _count(entry, "results", len(results), len(step.returned()))
    _count(entry, "arguments", len(arguments), len(tensors))
    kept = executable.state()
    if missing := [name for name in plan.slots if name not in kept]:
        raise HarnessError(f"the backend's `state()` leaves out `{missing[0]}`")
    live = {("state", name): _seen(kept[name]) for name in plan.slots}
    return live | step.observed(results, list(map(_seen, arguments)))


def _seen(value: Any) -> Any:
    """A backend gives None for an argument or a piece of state that it cannot observe."""
    return UNOBSERVED if value is None else value


def _copies(
    live: Mapping[Place, Any],
    expected: Mapping[Place, Any],
    earlier: Mapping[Place, Any],
    archive: Archive,
) -> dict[Place, Any]:
    """Most values are exactly eager's, or what they were, and then need no memory of their own."""

    def copy(place: Place, value: Any) -> Any:
        for known in (expected, earlier):
            if place in known and (value is known[place] or identical(value, known[place])):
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
