"""Each test followed through all runs: what changed when, and which regressions still stand."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.timeline import ABSENT, Change, History
from e2e.results.changes import Kind, classify

Mask = NDArray[np.bool_]


def mark_regressions(history: History) -> None:
    """Fill in each run's base, changes and standing regressions."""
    follower = _Follower(history)
    for number in range(len(history.runs)):
        follower.step(number)


class _Follower:
    def __init__(self, history: History) -> None:
        self._history = history
        count = len(history.tests)
        self._last_run = np.full(count, ABSENT, np.int32)
        self._last_fit_run = np.full(count, ABSENT, np.int32)
        self._vanished = np.zeros(count, bool)
        self._standing: dict[int, Change] = {}

    def step(self, number: int) -> None:
        history = self._history
        run, ran = history.runs[number], history.grid[number] != ABSENT
        # A run that names no backend, and has no result, may have been meant for any.
        meant = history.on_backends(run.backends) | (not run.backends)
        related = _latest(self._last_run[ran])
        run.previous = _latest(self._last_run[meant]) if related == ABSENT else related
        fit = _latest(self._last_fit_run[meant if related == ABSENT else ran])
        run.base = run.previous if fit == ABSENT else fit

        run.changes = [*self._changed(number, ran, related), *self._missing(number, ran, meant)]
        self._update_standing(number, ran)
        if run.base != ABSENT:
            lacking = (history.grid[run.base] != ABSENT) & ~ran & ~self._vanished
            # One file for each backend: the others may have had their turn since the base.
            lacking &= meant | (self._last_run == run.base)
            lacking[[change.test for change in run.changes]] = False
            run.not_run = np.flatnonzero(lacking).tolist()
        self._last_run[ran], self._vanished[ran] = number, False
        if run.coverage.is_fit:
            self._last_fit_run[ran] = number

    def _changed(self, number: int, ran: Mask, related: int) -> Iterator[Change]:
        history, known = self._history, self._last_run != ABSENT
        if related != ABSENT:
            coverage = history.runs[history.runs[number].base].coverage
            for test in np.flatnonzero(ran & ~known).tolist():
                result = history.examples[test]
                if kind := classify(coverage.absence(result), result):
                    yield Change(test, kind, ABSENT, number, number)
        last = self._last_run, np.arange(len(ran))
        differs = history.grid[number] != history.grid[last]
        differs |= history.errors[number] > history.errors[last]
        for test in np.flatnonzero(ran & known & differs).tolist():
            base = int(self._last_run[test])
            if kind := classify(history.result(base, test), history.result(number, test)):
                yield Change(test, kind, base, number, number)

    def _missing(self, number: int, ran: Mask, meant: Mask) -> Iterator[Change]:
        history, run = self._history, self._history.runs[number]
        missing = meant & ~ran & (self._last_run != ABSENT) & ~self._vanished
        for base in np.unique(self._last_run[missing]).tolist():
            # Runs with no test in common are of different suites, such as a user's and ours.
            related = (history.grid[base, ran] != ABSENT).any()
            should_have = related and run.coverage.asks_for_all_of(history.runs[base].coverage)
            if not should_have and not run.coverage.skips:
                continue
            for test in np.flatnonzero(missing & (self._last_run == base)).tolist():
                result = history.examples[test]
                kind = classify(result, run.coverage.absence(result))
                if kind is Kind.VANISHED and should_have:
                    self._vanished[test] = True
                    yield Change(test, kind, base, number, number)
                elif kind is Kind.SKIPPED and base >= run.base:
                    yield Change(test, kind, base, number, number)

    def _update_standing(self, number: int, ran: Mask) -> None:
        """A regression stands until a run shows the test to be no worse than it was before it."""
        history, run = self._history, self._history.runs[number]
        for test, earlier in list(self._standing.items()):
            if ran[test]:
                kind = self._kind_now(earlier, number)
                if kind and kind.is_regression:
                    self._standing[test] = earlier._replace(kind=kind, latest=number)
                else:
                    del self._standing[test]
        fresh = {change.test: change for change in run.regressions}
        for test, change in fresh.items():
            earlier = self._standing.setdefault(test, change)
            if change.kind is Kind.VANISHED:
                self._standing[test] = earlier._replace(kind=change.kind, latest=number)
        for test, change in self._standing.items():
            if test in fresh:
                continue
            # Seen first by a run that was cut short, it is news still to the next whole one.
            is_news = ran[test] and not history.runs[change.run].coverage.is_fit
            (run.changes if is_news and change.run > run.base else run.standing).append(change)

    def _kind_now(self, earlier: Change, number: int) -> Kind | None:
        history, test = self._history, earlier.test
        same = history.grid[number, test] == history.grid[earlier.latest, test]
        if same and np.isnan(history.errors[[number, earlier.latest], test]).all():
            return earlier.kind
        return classify(history.result(earlier.base, test), history.result(number, test))


def _latest(runs: NDArray[np.int32]) -> int:
    return int(runs.max(initial=ABSENT))
