"""Judging values inside a program, each on the inputs that compiled code gave it.

The program is compiled to return those values too. Eager then takes each of them in place of its
own as it goes, so that no rounding error and no fault reaches further than the next.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from e2e.authoring.case import Case
from e2e.backend.interface import Executable
from e2e.backend.stage_log import StageLog
from e2e.cache.store import key_of
from e2e.isolation.replay import Replay
from e2e.judge.compare import Judgement, judge
from e2e.judge.reruns import Around, Reruns, Run
from e2e.program import taps
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.archive import Archive
from e2e.reference.calls import Trace
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.instance import free_instances
from e2e.reference.provenance import Provenance
from e2e.reference.values import Place
from e2e.results.records import LAYER

Values = list[dict[str, Tensor]]
"""For each call, by name."""
Called = tuple[Sequence[Tensor], Sequence[Tensor | None]]


@dataclass(frozen=True)
class Observed:
    replay: Replay
    """What the calls left behind, with the values inside them returned too."""
    judgement: Judgement
    """Of those values, and of what the calls made of them."""
    names: Sequence[Sequence[str]]
    """For each call, the values that were judged."""


@dataclass(frozen=True)
class Inside:
    case: Case
    trace: Trace
    plan: Callable[[], Plan]
    """Each time on a new instance."""
    points: Callable[[nn.Module], taps.Points]
    calls: int
    """How many of the scenario's calls to make."""

    def observe(self, compiler: Callable[[Plan], Executable], log: StageLog) -> Observed | None:
        """None if there is nothing to see. An exception is most likely the compiler's refusal."""
        if (called := self.called(compiler, log)) is None:
            return None
        replay, given = called
        reruns = _Following(self, given)
        expected = reruns.first
        actual = [
            {**left, **{(LAYER, n): values[n].to(v.dtype) for n, v in _layers(wanted).items()}}
            for left, values, wanted in zip(replay.actual, given, expected, strict=True)
        ]
        # Random values have been left out, and are judged with the whole program.
        case = replace(self.case, check=None, check_only=False, statistical=None)
        calls = [replace(call, random={}) for call in self.trace.calls]
        found = judge(case, replace(self.trace, calls=calls), reruns, expected, actual)
        return Observed(replay, found, [list(_layers(each)) for each in expected])

    @contextlib.contextmanager
    def instance(self) -> Iterator[tuple[Plan, taps.Points]]:
        free_instances(self.trace)
        whole = self.plan()
        steps = whole.steps[: self.calls]
        entries = [entry for entry in whole.entries if any(entry is each for each, _ in steps)]
        with contextlib.closing(self.points(whole.module)) as points:
            yield replace(whole, entries=entries, steps=steps), points

    def _names(self) -> dict[str, Sequence[str]]:
        """For each entry. They come from eager, since code out of the cache is never traced."""
        names: dict[str, Sequence[str]] = {}
        with self.instance() as (plan, points):

            def perform(entry: Entry, args: Sequence[Tensor]) -> Called:
                with uncompiled(), ControlFlow():
                    results, found = taps.listed(entry, points, *args)
                names.setdefault(entry.name, found)
                return results, args

            Replay().run(plan, SimpleNamespace(call=perform, state=plan.state), StageLog())
        return names

    def called(
        self, compiler: Callable[[Plan], Executable], log: StageLog
    ) -> tuple[Replay, Values] | None:
        """Compile it and make the calls, without judging them."""
        names = self._names()
        if not any(names.values()):
            return None
        replay, given, archive = Replay(), Values(), Archive()
        with self.instance() as (plan, points):
            entries = {
                entry: taps.tapped(entry, points, names[entry.name]) for entry in plan.entries
            }
            digest = key_of(plan.digest, list(names.items()))
            compiled = compiler(replace(plan, entries=list(entries.values()), digest=digest))

            def perform(entry: Entry, args: Sequence[Tensor]) -> Called:
                results, after = compiled.call(entries[entry], args)
                own = len(results) - len(names[entry.name])
                given.append(
                    archive.copies(dict(zip(names[entry.name], results[own:], strict=True)))
                )
                return results[:own], after

            replay.run(plan, SimpleNamespace(call=perform, state=compiled.state), log)
        return replay, given


class _Following(Reruns):
    """Runs of eager that go on from compiled code's values."""

    follows = True

    def __init__(self, inside: Inside, given: Values) -> None:
        super().__init__(inside.case, inside.trace)
        self._inside, self._given = inside, given
        self._provenance: Provenance | None = Provenance()
        run = self._repeat(lambda _: self._provenance or contextlib.nullcontext())
        self._provenance = None
        replaced = ["output"] if inside.case.check_only else []
        self.first = [
            {p: v for p, v in places.items() if p not in call.random and p[0] not in replaced}
            for places, call in zip(run, inside.trace.calls, strict=False)
        ]

    def _repeat(self, around: Around, making: Any = None, calls: int | None = None) -> Run:
        replay, archive = Replay(), Archive()
        seen: list[dict[Place, Any]] = []
        with self._inside.instance() as (plan, points):

            def visit(name: str, value: Tensor, wanted: bool) -> None:
                if (given := taps.fitting(self._given[len(seen) - 1], name, value)) is None:
                    return
                if not self._provenance or self._provenance.random_elements(value) is None:
                    seen[-1][LAYER, name] = archive.copy(value)
                if 0 not in value.stride():
                    with torch.no_grad():
                        value.data.copy_(given)

            def perform(entry: Entry, args: Sequence[Tensor]) -> Called:
                seen.append({})
                with uncompiled(), ControlFlow(), around(len(seen) - 1):
                    return taps.visited(entry, points, visit, *args), args

            first = replace(plan, steps=plan.steps[:calls])
            replay.run(first, SimpleNamespace(call=perform, state=plan.state), StageLog())
        return [{**layers, **left} for layers, left in zip(seen, replay.actual, strict=True)]


def _layers(places: Mapping[Place, Any]) -> dict[str, Tensor]:
    return {name: value for (what, name), value in places.items() if what == LAYER}
