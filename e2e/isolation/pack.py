"""Several programs of one call each as a single compilation, in this process.

The pack is one function, which takes the arguments of all programs and returns all their results.
It is called as often as any program is, and each call is then judged as if it had been made alone.
"""

import itertools
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workarounds
from e2e.backend.interface import Backend, Executable, Program, declined_workarounds
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.isolation.listing import Packed
from e2e.isolation.replay import Replay
from e2e.isolation.runner import CaseRun, compiling
from e2e.isolation.stage_file import Position
from e2e.program.entry import Entry, on_its_own
from e2e.program.plan import Plan, plan
from e2e.reference.calls import Trace
from e2e.reference.trace import record
from e2e.results.records import Result, Stage


@dataclass
class _Member:
    case: Case
    trace: Trace
    plan: Plan
    answers: list[tuple[Sequence[Any], Sequence[Any]]] = field(default_factory=list)
    """For each of its calls, its share of the pack's results and arguments."""


class Pack:
    def __init__(
        self,
        backend: Backend,
        folder: Path,
        static_shapes: bool,
        log: Callable[[], str],
        tell: Callable[[Position], None],
    ) -> None:
        self._backend, self._folder, self._log = backend, folder, log
        self._static_shapes = static_shapes
        self._stages = Stages(Workarounds(declined_workarounds(backend)), None, backend)
        self._progress: StageLog = StageLog(lambda: tell(Position(self._progress.stage)))

    def run(self, programs: Sequence[Sequence[Case]]) -> Packed:
        """Each of `programs` is the cases that share it."""
        progress = self._progress
        leads = [(lead, rest) for first, *rest in programs if (lead := self._member(first))]
        if not leads:
            return Packed()
        try:
            joined = _joined([lead.plan for lead, _ in leads])
            whole = replace(joined, workarounds=self._stages.workarounds)
            with compiling():
                progress.enter(Stage.COMPILE)
                executable = self._backend.compile(
                    Program._of(whole, self._folder, progress, self._stages)
                )
            progress.enter(Stage.EAGER)
            members = [[lead, *filter(None, map(self._member, rest))] for lead, rest in leads]
            progress.enter(Stage.RUN)
            with compiling():
                _call(executable, whole.entries[0], members)
        except Exception as error:
            failure = self._shared(self._run_of(leads[0][0]).refusal(error), leads[0][0], 1)
            text = "".join([failure.message, *traceback.format_exception(error), self._log()])
            places = {text.find(calls[0].program): n for n, calls in enumerate(programs)}
            named = min(places.keys() - {-1}, default=None)
            return Packed(failure=failure, suspect=None if named is None else places[named])
        everyone = [member for each in members for member in each]
        judged = [(self._judged(member), member) for member in everyone]
        first, *others = (self._shared(result, member, len(judged)) for result, member in judged)
        return Packed([replace(first, lowered=sorted(progress.lowered)), *others])

    def _member(self, case: Case) -> _Member | None:
        """None if it is not one function without state, or fails before a backend has it."""
        declined = self._stages.workarounds.declined
        recorded = replace(case, without=list(declined))
        try:
            trace = record(recorded, digest=False)
            planned = plan(recorded, trace, Workarounds(declined), self._static_shapes)
        except Exception:
            return None
        fits = len(planned.entries) == 1 and not planned.slots
        return _Member(recorded, trace, planned) if fits else None

    def _run_of(self, member: _Member) -> CaseRun:
        given = self._progress, self._folder, self._static_shapes, self._log
        return CaseRun(member.case, self._backend, self._stages, *given)

    def _judged(self, member: _Member) -> Result:
        answers, replay = iter(member.answers), Replay()
        recorded: Any = SimpleNamespace(call=lambda *_: next(answers), state=dict)
        replay.run(member.plan, recorded, StageLog())
        return self._run_of(member).judged(member.case, member.trace, replay)

    def _shared(self, result: Result, member: _Member, count: int) -> Result:
        """With its share of the time, and the workarounds that the pack was given."""
        seconds = {stage: round(s / count, 4) for stage, s in self._progress.seconds().items()}
        used = sorted({*member.plan.workarounds.used, *self._stages.workarounds.used})
        return replace(result, seconds=seconds, help=used, entries=1, calls=len(member.trace.calls))


def _joined(plans: Sequence[Plan]) -> Plan:
    if len(plans) == 1:
        return plans[0]
    entries = [each.entries[0] for each in plans]

    def together(*tensors: Tensor) -> tuple[Tensor, ...]:
        shares = _shares(tensors, (len(entry.examples) for entry in entries))
        pairs = zip(entries, shares, strict=True)
        return tuple(result for entry, share in pairs for result in entry.function(*share))

    name = entries[0].name
    examples = tuple(example for entry in entries for example in entry.examples)
    dynamic = [dims for entry in entries for dims in entry._dynamic]
    entry = Entry(name, on_its_own(together, name), examples, dynamic, {})
    return replace(plans[0], entries=[entry])


def _call(executable: Executable, entry: Entry, programs: Sequence[Sequence[_Member]]) -> None:
    """A program that has had all its calls gets its last again."""
    queues = [[(m, step) for m in members for _, step in m.plan.steps] for members in programs]
    for number in range(max(map(len, queues))):
        turns = [queue[min(number, len(queue) - 1)] for queue in queues]
        given = [step.tensors() for _, step in turns]
        results, after = executable.call(entry, list(itertools.chain(*given)))
        counts = [len(step.returned()) for _, step in turns]
        shares = zip(_shares(results, counts), _shares(after, map(len, given)), strict=True)
        for (member, _), queue, share in zip(turns, queues, shares, strict=True):
            if number < len(queue):
                member.answers.append(share)


def _shares(values: Sequence[Any], counts: Iterable[int]) -> Iterator[Sequence[Any]]:
    ends = [0, *itertools.accumulate(counts)]
    if ends[-1] != len(values):
        raise RuntimeError(f"a pack has {ends[-1]} values, and the backend gave {len(values)}")
    return (values[start:end] for start, end in itertools.pairwise(ends))
