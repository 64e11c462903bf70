"""All runs of a history, and how each test ended in each."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.sources import LeftOut, RunFile, short_names
from e2e.results.changes import Kind, State
from e2e.results.conditions import Conditions
from e2e.results.evidence import Coverage
from e2e.results.records import Header, Result

ABSENT = -1


@dataclass
class Ending:
    """One state of one test, with the latest result in that state and the run that gave it."""

    test: int
    state: State
    result: Result
    run: int = ABSENT


class Change(NamedTuple):
    """A test went from its ending in one run to that in another. All are indices, or `ABSENT`."""

    test: int
    kind: Kind
    base: int
    """The last run in which the test was as before."""
    run: int
    """The run in which the change was first seen."""
    latest: int
    """The run in which it was last seen."""


@dataclass
class PastRun:
    """One run of the history."""

    source: RunFile
    coverage: Coverage
    finished: str | None
    unexpected: Mapping[str, int]
    """By backend, how many tests failed against the expectations."""
    backends: frozenset[str]
    """Those that it set out to run, whether or not they gave a result."""
    conditions: Conditions
    previous: int = ABSENT
    """The latest earlier run with a test in common, or else with a backend in common."""
    base: int = ABSENT
    """Like `previous`, but past runs that are unfit to judge by, if an earlier one is fit."""
    changes: list[Change] = field(default_factory=list)
    """Against each test's last result in a run that is fit to judge by, if it has one."""
    standing: list[Change] = field(default_factory=list)
    """Earlier regressions that no run up to this one has shown to be fixed."""
    not_run: Sequence[int] = ()
    """Tests of `base` that were not run here, though they have not vanished."""

    @property
    def header(self) -> Header:
        return self.source.header

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.kind.is_regression]

    @property
    def fixes(self) -> list[Change]:
        return [change for change in self.changes if change.kind is Kind.FIXED]


@dataclass(frozen=True)
class History:
    runs: Sequence[PastRun]
    """Oldest first."""
    tests: Sequence[tuple[str, str]]
    """Case and backend."""
    endings: Sequence[Ending]
    grid: NDArray[np.int32]
    """By run and test: an index into `endings`, or `ABSENT`."""
    measures: NDArray[np.uint16]
    """By run and test: the quantised `MEASURES`."""
    errors: NDArray[np.float64]
    """By run and test: the error of a wrong answer, or NaN."""
    left_out: Sequence[LeftOut]
    lost_run: str = ""
    """Why a run later than all of these left no file, if that is known to have happened."""
    needed: set[int] = field(default_factory=set)
    """The runs that the next is judged by: each test's last, and those of open regressions."""

    def result(self, run: int, test: int) -> Result:
        """As that run had it, for `classify`: with no times, and no error unless it is wrong."""
        error = float(self.errors[run, test])
        result = self.endings[int(self.grid[run, test])].result
        return dataclasses.replace(result, error=None if math.isnan(error) else error, seconds={})

    def on_backends(self, names: frozenset[str]) -> NDArray[np.bool_]:
        """By test, whether it is of one of these backends."""
        backends, numbers = self._backends
        mask: NDArray[np.bool_] = np.array([name in names for name in backends], bool)[numbers]
        return mask

    @cached_property
    def examples(self) -> Mapping[int, Result]:
        """By test, any result of it."""
        return {ending.test: ending.result for ending in self.endings}

    @cached_property
    def file_names(self) -> Mapping[Path, str]:
        paths = [file.path for file in self.left_out] + [run.source.path for run in self.runs]
        return short_names(paths)

    def public_message(self, file: LeftOut) -> str:
        """The message without the folders of the machine that built the site."""
        return file.message.replace(str(file.path), self.file_names[file.path])

    @cached_property
    def _backends(self) -> tuple[list[str], NDArray[np.intp]]:
        numbers: dict[str, int] = {}
        of_test = [numbers.setdefault(backend, len(numbers)) for _, backend in self.tests]
        return list(numbers), np.array(of_test, np.intp)
