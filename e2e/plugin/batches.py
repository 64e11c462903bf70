"""Runs of tests that go to one worker together, so that their calls can be packed."""

import itertools
import math
from collections.abc import Sequence

import pytest

from e2e.plugin.items import Batch, CaseItem

_FEWEST_PROGRAMS, _MOST_PROGRAMS = 8, 96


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
