"""Runs of tests that go to one worker together, so that their calls can be packed."""

import itertools
import math
from collections.abc import Sequence

import pytest

from e2e.isolation.packing import run_packed
from e2e.isolation.supervisor import Supervisor
from e2e.plugin.items import CaseItem
from e2e.results.records import Result

_FEWEST_PROGRAMS, _MOST_PROGRAMS = 8, 96


class Batch:
    """Tests of one backend. The first of them to run has all their calls packed and judged."""

    def __init__(self, items: Sequence[CaseItem]) -> None:
        self._items = items
        self._results: dict[str, Result] | None = None
        self.refusals: dict[str, Result] = {}
        """By program, those that a fresh process has confirmed."""

    def result(self, item: CaseItem, supervisor: Supervisor) -> Result | None:
        """None if it is to run alone."""
        if self._results is None:
            self._results = {}
            packed = [each for each in self._items if not each.may_stop_running]
            refused = {each.info.program for each in packed if each.may_not_compile}
            results = run_packed(supervisor, item.backend, [each.info for each in packed], refused)
            self._results = {result.case: result for result in results}
        return self._results.pop(item.info.name, None)


def form_batches(items: Sequence[pytest.Item], workers: int) -> list[tuple[int, int]]:
    """Give the items their batches. Returns where each run of them starts and ends."""
    packable = [(n, i) for n, i in enumerate(items) if isinstance(i, CaseItem) and i.info.program]
    programs = [list(own) for _, own in itertools.groupby(packable, lambda p: p[1].info.program)]
    size = min(max(math.ceil(len(programs) / workers), _FEWEST_PROGRAMS), _MOST_PROGRAMS)
    spans = []
    for start in range(0, len(programs), size):
        run = list(itertools.chain(*programs[start : start + size]))
        spans.append((run[0][0], run[-1][0] + 1))
        for backend in {item.backend for _, item in run}:
            own = [item for _, item in run if item.backend == backend]
            batch = Batch(own) if len(own) > 1 else None
            for item in own:
                item.batch = batch
    return spans
