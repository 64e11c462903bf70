"""The operator support table of each run, as `static/view-operators.js` reads it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from e2e.dashboard.timeline import ABSENT, History
from e2e.results.operators import DIRECTIONS, Support, support_table


def support_tables(
    history: History, operators: Mapping[str, int], backends: Sequence[str]
) -> Iterator[list[list[Any]]]:
    """By run, its rows: an operator's number, then a cell for each backend and direction."""
    columns = list(itertools.product(backends, DIRECTIONS))
    members: dict[str, set[int]] = {name: set() for name in operators}
    for ending in history.endings:
        if ending.result.operator:
            members[ending.result.operator].add(ending.test)
    tests = {name: np.array(sorted(own)) for name, own in members.items()}

    # Few rows change from one run to the next, and only those are worked out again.
    seen: dict[str, bytes] = {}
    rows: dict[str, list[Any] | None] = {}
    for run in history.grid:
        for name, number in operators.items():
            endings = run[tests[name]]
            if seen.get(name) != endings.tobytes():
                seen[name] = endings.tobytes()
                results = (history.endings[i].result for i in endings.tolist() if i != ABSENT)
                cells = support_table(results).get(name)
                rows[name] = [number, *(_cell(cells.get(c)) for c in columns)] if cells else None
        yield [row for row in rows.values() if row]


def _cell(cell: Support | None) -> list[int | str] | None:
    if cell is None:
        return None
    return [cell.status, len(cell.passed), len(cell.refused), len(cell.wrong)]
