"""Each test followed through all runs: what changed when, and which regressions still stand."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.timeline import ABSENT, Change, History
from e2e.results.changes import Kind, classify

Mask = NDArray[np.bool_]
Runs = NDArray[np.int32]


def mark_regressions(history: History) -> None:
    """Fill in each run's base, changes and standing regressions."""
    follower = _Follower(history)
    for number in range(len(history.runs)):
        follower.step(number)
    history.needed.update(follower.runs_in_use())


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

        before = self._compared_with(number)
        run.changes = [
            *self._changed(number, ran, related, before),
            *self._missing(number, ran, meant, before),
        ]
        self._update_standing(number, ran)
        if run.base != ABSENT:
            lacking = (history.grid[run.base] != ABSENT) & ~ran & ~self._vanished
            # One file for each backend: the others may have had their turn since the base.
            lacking &= meant | (self._last_run == run.base)
            lacking[[change.test for change in run.changes]] = False
            run.not_run = np.flatnonzero(lacking).tolist()
        self._last_run[ran] = number
        if run.coverage.is_fit:
            self._last_fit_run[ran], self._vanished[ran] = number, False

    def runs_in_use(self) -> Iterator[int]:
        yield from np.union1d(self._last_run, self._last_fit_run).tolist()
        for change in self._standing.values():
            yield from (change.base, change.run, change.latest)

    def _compared_with(self, number: int) -> Runs:
        """By test, its last fit run. An unfit one serves only where the base could not have it."""
        history, run = self._history, self._history.runs[number]
        otherwise, base = self._last_run, None if run.base == ABSENT else history.runs[run.base]
        if base and base.coverage.is_fit and base.coverage.asks_for_all_of(run.coverage):
            otherwise = np.where(history.on_backends(base.backends), ABSENT, otherwise)
        return np.where(self._last_fit_run == ABSENT, otherwise, self._last_fit_run)

    def _changed(self, number: int, ran: Mask, related: int, before: Runs) -> Iterator[Change]:
        history, known = self._history, before != ABSENT
        if related != ABSENT:
            coverage = history.runs[history.runs[number].base].coverage
            for test in np.flatnonzero(ran & ~known).tolist():
                result = history.examples[test]
                if kind := classify(coverage.absence(result), result):
                    yield Change(test, kind, ABSENT, number, number)
        last = before, np.arange(len(ran))
        differs = history.grid[number] != history.grid[last]
        differs |= history.errors[number] > history.errors[last]
        for test in np.flatnonzero(ran & known & differs).tolist():
            base = int(before[test])
            if kind := classify(history.result(base, test), history.result(number, test)):
                yield Change(test, kind, base, number, number)

    def _missing(self, number: int, ran: Mask, meant: Mask, before: Runs) -> Iterator[Change]:
        history, run = self._history, self._history.runs[number]
        missing = meant & ~ran & (before != ABSENT) & ~self._vanished
        for base in np.unique(before[missing]).tolist():
            # Runs with no test in common are of different suites, such as a user's and ours.
            related = (history.grid[base, ran] != ABSENT).any()
            should_have = related and run.coverage.asks_for_all_of(history.runs[base].coverage)
            if not should_have and not run.coverage.skips:
                continue
            for test in np.flatnonzero(missing & (before == base)).tolist():
                result = history.examples[test]
                kind = classify(result, run.coverage.absence(result))
                if kind is Kind.VANISHED and should_have:
                    self._vanished[test] = run.coverage.is_fit
                    yield Change(test, kind, base, number, number)
                elif kind is Kind.SKIPPED and base >= run.base:
                    yield Change(test, kind, base, number, number)

    def _update_standing(self, number: int, ran: Mask) -> None:
        """A regression stands until a fit run shows the test to be no worse than before it."""
        history, run = self._history, self._history.runs[number]
        fit, mended = run.coverage.is_fit, set()
        if not fit:
            run.changes = [change for change in run.changes if not self._was_told(change)]
        for test, earlier in list(self._standing.items()):
            if not ran[test]:
                continue
            if (kind := self._kind_now(earlier, number)) and kind.is_regression:
                self._standing[test] = earlier._replace(kind=kind, latest=number)
            elif fit or not history.runs[earlier.run].coverage.is_fit:
                del self._standing[test]
            else:
                mended.add(test)
        fresh = {change.test: change for change in run.regressions}
        for test, change in fresh.items():
            earlier = self._standing.setdefault(test, change)
            if fit and earlier.run > change.base:
                self._standing[test] = change
            elif change.kind is Kind.VANISHED:
                self._standing[test] = earlier._replace(kind=change.kind, latest=number)
        run.standing = [c for t, c in self._standing.items() if t not in fresh and t not in mended]

    def _was_told(self, change: Change) -> bool:
        """Whether another unfit run since its base has shown this regression."""
        earlier = self._standing.get(change.test)
        if not change.kind.is_regression or earlier is None or earlier.latest <= change.base:
            return False
        if Kind.VANISHED in (change.kind, earlier.kind):
            return change.kind is earlier.kind
        runs = earlier.latest, change.run
        kind = classify(*(self._history.result(run, change.test) for run in runs))
        return not (kind and kind.is_regression)

    def _kind_now(self, earlier: Change, number: int) -> Kind | None:
        history, test = self._history, earlier.test
        same = history.grid[number, test] == history.grid[earlier.latest, test]
        if same and np.isnan(history.errors[[number, earlier.latest], test]).all():
            return earlier.kind
        return classify(history.result(earlier.base, test), history.result(number, test))


def _latest(runs: NDArray[np.int32]) -> int:
    return int(runs.max(initial=ABSENT))
