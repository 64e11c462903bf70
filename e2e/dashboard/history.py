"""Each test followed through all runs: what changed when, and which regressions still stand."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.digest import MEASURES, Digest, State, digest_all, state_of
from e2e.dashboard.sources import SUFFIXES, LeftOut, find_sources
from e2e.errors import UserError
from e2e.results.diff import Kind, classify
from e2e.results.records import TIERS, Fault, Header, Result

ABSENT = -1


@dataclass
class Ending:
    """One state of one test, with the latest result in that state and the run that gave it."""

    test: int
    state: State
    result: Result
    run: int = ABSENT


class Change(NamedTuple):
    """A test went from one ending to another. Runs and endings are indices, or `ABSENT`."""

    test: int
    kind: Kind
    before: int
    after: int
    base: int
    """The last run that gave `before`."""
    run: int
    """The run in which the change was seen."""


@dataclass
class Entry:
    """One run of the history."""

    header: Header
    name: str
    cut_short: bool
    faults: Sequence[Fault]
    base: int = ABSENT
    """The latest earlier run that has a test in common with this one."""
    changes: list[Change] = field(default_factory=list)
    """Against each test's result before this one, in whichever run that was."""
    standing: list[Change] = field(default_factory=list)
    """Regressions of earlier runs that this run still shows."""

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.kind.is_regression]

    @property
    def fixes(self) -> list[Change]:
        return [change for change in self.changes if change.kind is Kind.FIXED]

    def would_hold(self, earlier: "Entry") -> bool:
        """Whether a case of `earlier` that is missing here has vanished, rather than not run."""
        ours, theirs = self.header, earlier.header
        if self.cut_short or self.faults or ours.partial or ours.options != theirs.options:
            return False
        if ours.tier in TIERS and theirs.tier in TIERS:
            return TIERS.index(ours.tier) >= TIERS.index(theirs.tier)
        return ours.tier == theirs.tier


@dataclass(frozen=True)
class History:
    runs: Sequence[Entry]
    """Oldest first."""
    tests: Sequence[tuple[str, str]]
    """Case and backend."""
    endings: Sequence[Ending]
    grid: NDArray[np.int32]
    """By run and test: an index into `endings`, or `ABSENT`."""
    measures: NDArray[np.uint16]
    """By run and test: the quantised `MEASURES`."""
    left_out: Sequence[LeftOut]


def load_history(inputs: Sequence[Path]) -> History:
    """Read results files, and folders of them."""
    sources, left_out = find_sources(inputs)
    tests: dict[tuple[str, str], int] = {}
    indices: dict[tuple[int, State], int] = {}
    endings: list[Ending] = []
    digests: list[Digest] = []
    for batch in digest_all(sources):
        left_out += batch.left_out
        renumbered = np.empty(len(batch.endings), np.int32)
        for local in _oldest_first(len(batch.endings), batch.runs):
            result = batch.endings[local]
            test, state = tests.setdefault(result.key, len(tests)), state_of(result)
            index = renumbered[local] = indices.setdefault((test, state), len(indices))
            if index == len(endings):
                endings.append(Ending(test, state, result))
            endings[index].result = result
        digests += [dataclasses.replace(d, endings=renumbered[d.endings]) for d in batch.runs]
    if not digests:
        raise UserError(_why_empty(inputs, left_out))

    test_of = np.array([ending.test for ending in endings], np.int32)
    grid = np.full((len(digests), len(tests)), ABSENT, np.int32)
    measures = np.zeros((*grid.shape, len(MEASURES)), np.uint16)
    last_seen = np.zeros(len(endings), np.int32)
    for run, digest in enumerate(digests):
        grid[run, test_of[digest.endings]] = digest.endings
        measures[run, test_of[digest.endings]] = digest.measures
        last_seen[digest.endings] = run
    for ending, run in zip(endings, last_seen.tolist(), strict=True):
        ending.run = run
    runs = [Entry(d.source.header, d.source.path.name, d.cut_short, d.faults) for d in digests]
    history = History(runs, list(tests), endings, grid, measures, left_out)
    _Follower(history).follow()
    return history


def _oldest_first(count: int, runs: Sequence[Digest]) -> list[int]:
    """A batch's endings in the order in which they were last seen, so that the latest wins."""
    last_seen = np.zeros(count, np.int32)
    for number, run in enumerate(runs):
        last_seen[run.endings] = number
    order: list[int] = np.argsort(last_seen, kind="stable").tolist()
    return order


def _why_empty(inputs: Sequence[Path], left_out: Sequence[LeftOut]) -> str:
    if left_out:
        return "\n  ".join(["no file can be used:", *(file.message for file in left_out)])
    patterns = ", ".join(f"*{suffix}" for suffix in SUFFIXES)
    return f"no results files ({patterns}) in {', '.join(map(str, inputs))}"


class _Follower:
    """Walks through the runs and fills in their changes."""

    def __init__(self, history: History) -> None:
        self._history = history
        count = len(history.tests)
        self._backend = np.unique([name for _, name in history.tests], return_inverse=True)[1]
        self._last_ending = np.full(count, ABSENT, np.int32)
        self._last_run = np.full(count, ABSENT, np.int32)
        self._vanished = np.zeros(count, bool)
        self._standing: dict[int, Change] = {}
        self._kinds: dict[tuple[State, State], Kind | None] = {}

    def follow(self) -> None:
        for run, entry in enumerate(self._history.runs):
            row = self._history.grid[run]
            ran = row != ABSENT
            entry.base = int(self._last_run[ran].max(initial=ABSENT))
            entry.changes = [*self._changed(run), *self._missing(run)]
            for change in entry.changes:
                self._update_standing(change)
            fresh = {change.test for change in entry.regressions}
            entry.standing = [c for t, c in self._standing.items() if ran[t] and t not in fresh]
            self._last_ending[ran], self._last_run[ran], self._vanished[ran] = row[ran], run, False

    def _changed(self, run: int) -> Iterator[Change]:
        row = self._history.grid[run]
        for test in np.flatnonzero((row != ABSENT) & (row != self._last_ending)).tolist():
            before, after = int(self._last_ending[test]), int(row[test])
            if before == ABSENT:
                kind = None if self._history.runs[run].base == ABSENT else Kind.ADDED
            else:
                kind = self._classify(before, after)
            if kind:
                yield Change(test, kind, before, after, int(self._last_run[test]), run)

    def _missing(self, run: int) -> Iterator[Change]:
        runs, ran = self._history.runs, self._history.grid[run] != ABSENT
        missing = ~ran & (self._last_run != ABSENT) & ~self._vanished
        missing &= np.isin(self._backend, self._backend[ran])
        for base in np.unique(self._last_run[missing]).tolist():
            # Runs with no test in common are of different suites, such as a user's and ours.
            related = (self._history.grid[base, ran] != ABSENT).any()
            if not related or not runs[run].would_hold(runs[base]):
                continue
            for test in np.flatnonzero(missing & (self._last_run == base)).tolist():
                self._vanished[test] = True
                yield Change(test, Kind.VANISHED, int(self._last_ending[test]), ABSENT, base, run)

    def _update_standing(self, change: Change) -> None:
        """A regression stands while the test is worse than it was before that regression."""
        earlier = self._standing.pop(change.test, None)
        if change.after == ABSENT:
            return
        kind = self._classify(earlier.before, change.after) if earlier else None
        if earlier and kind and kind.is_regression:
            self._standing[change.test] = earlier._replace(kind=kind, after=change.after)
        elif change.kind.is_regression:
            self._standing[change.test] = change

    def _classify(self, before: int, after: int) -> Kind | None:
        pair = self._history.endings[before], self._history.endings[after]
        states = pair[0].state, pair[1].state
        if states not in self._kinds:
            # An ending's measurements are those of its latest run, not of the runs compared.
            old, new = (dataclasses.replace(e.result, error=None, seconds={}) for e in pair)
            self._kinds[states] = classify(old, new)
        return self._kinds[states]
