"""What a run of the history comes to. The banner, the badges and the nightly summary show this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.sources import later_files
from e2e.dashboard.timeline import ABSENT, History, PastRun
from e2e.results.conditions import stale_dailies
from e2e.results.evidence import NOTHING_PASSES, Coverage, Doubt, Evidence, doubt_in
from e2e.text import count

LATER_RUN = "a later run is unusable"


class Tone(StrEnum):
    GOOD = "good"
    UNSURE = "unsure"
    BAD = "bad"

    @classmethod
    def of(cls, *, regressed: bool, in_doubt: bool) -> "Tone":
        return cls.BAD if regressed else cls.UNSURE if in_doubt else cls.GOOD


@dataclass(frozen=True)
class Status:
    regressions: int
    standing: int
    obstacles: Sequence[Doubt]
    """Why the run gives no verdict."""
    cautions: Sequence[Doubt]
    """Why its verdict is not all that there is to know."""

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(doubt.label for doubt in (*self.obstacles, *self.cautions)))

    @property
    def tone(self) -> Tone:
        return Tone.of(regressed=self.regressions > 0, in_doubt=bool(self.standing or self.labels))


class Statuses:
    def __init__(self, history: History) -> None:
        self._history = history
        alone = (Evidence.of_test(e.result, e.result, None).value for e in history.endings)
        self._findings = np.fromiter(alone, np.int32)

    def latest_for(self, backend: str) -> int:
        """The last run that set out to run the backend, or that dropped it."""
        history = self._history
        own = history.on_backends(frozenset({backend}))
        for number, run in reversed(list(enumerate(history.runs))):
            if backend in run.backends or own[list(run.not_run)].any():
                return number
        raise LookupError(backend)

    def of(self, number: int, backend: str | None = None) -> Status:
        """Of a whole run; or of one backend, in the run that `latest_for` gives."""
        history, run = self._history, self._history.runs[number]
        own = np.ones(len(history.tests), bool)
        if backend is not None:
            own = history.on_backends(frozenset({backend}))
        cautions = [*self._cautions(run, backend)]
        if backend is not None or run is history.runs[-1]:
            cautions += self._later_runs(run, backend)
        regressions, standing = (
            int(own[[change.test for change in changes]].sum())
            for changes in (run.regressions, run.standing)
        )
        return Status(regressions, standing, [*self._obstacles(number, own)], cautions)

    def _obstacles(self, number: int, own: NDArray[np.bool_]) -> Iterator[Doubt]:
        history, run = self._history, self._history.runs[number]
        yield from (Doubt("no recent daily build", text) for text in stale_dailies(run.header))
        yield from unfitness(run.coverage, "the run")
        base = number if run.base == ABSENT else run.base
        if base != number:
            for label, sentence in unfitness(history.runs[base].coverage, "the base run"):
                yield Doubt(f"base: {label}", sentence)
        if not run.coverage.is_fit:
            return  # That explains whatever is missing.
        if lacking := int(own[list(run.not_run)].sum()):
            tests = count(lacking, "test")
            yield Doubt(f"{tests} not run", f"the run leaves out {tests} of the base run")
        rows = history.grid[[base, number]]
        common = rows[:, own & (rows != ABSENT).all(axis=0)]
        found = Evidence(int(np.bitwise_or.reduce(self._findings[common], axis=None)))
        found |= Evidence.union(Evidence.of_change(c.kind) for c in run.changes if own[c.test])
        if doubt := doubt_in(found):
            yield doubt if base != number else _FIRST_RUN

    def _cautions(self, run: PastRun, backend: str | None) -> Iterator[Doubt]:
        if run.header.partial:
            yield Doubt("partial", "a selection such as -k left out cases of the tier")
        failed = sum(n for name, n in run.unexpected.items() if backend in (None, name))
        if run.base == ABSENT and failed:
            failures = count(failed, "unexpected failure")
            yield Doubt(failures, f"{failures}, and no earlier run to compare with")

    def _later_runs(self, run: PastRun, backend: str | None) -> Iterator[Doubt]:
        history, label = self._history, LATER_RUN
        if history.lost_run:
            yield Doubt(label, f"a later run left no results: {history.lost_run}")
        for file in later_files(history.left_out, run.source, run.finished):
            meant = file.header.backends if file.header else ()
            if backend is None or not meant or backend in meant:
                name = history.file_names[file.path]
                yield Doubt(label, f"{name} is left out, and may hold a later run")


_FIRST_RUN = Doubt(
    NOTHING_PASSES.label, "no test passes, so nothing shows that the toolchain works"
)


def unfitness(coverage: Coverage, name: str) -> Iterator[Doubt]:
    """The obstacles of one run, each with a label for a headline."""
    labels = ["cut short"] * coverage.cut_short
    labels += [count(len(coverage.harness_errors), "harness error")] * len(coverage.harness_errors)
    return map(Doubt, labels, coverage.obstacles(name))


def toolchain_spans(run: PastRun, number: int) -> list[tuple[int, int]]:
    """The pairs of runs whose change of toolchain explains the run's regressions, if it has any."""
    spans = sorted({(change.base, change.run) for change in run.regressions})
    return spans or ([] if run.base == ABSENT else [(run.base, number)])
