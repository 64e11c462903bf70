"""Reading results files into a history."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from e2e.dashboard.open_regressions import mark_regressions
from e2e.dashboard.run_arrays import MEASURES, RunArrays, read_batches
from e2e.dashboard.sources import SUFFIXES, LeftOut, find_run_files
from e2e.dashboard.timeline import ABSENT, Ending, History
from e2e.errors import UserError
from e2e.results.changes import State


def load_history(inputs: Sequence[Path], without: Path | None = None) -> History:
    """Read results files, and folders of them, but for the folder `without`."""
    sources, left_out = find_run_files(inputs, without)
    tests: dict[tuple[str, str], int] = {}
    indices: dict[tuple[int, State, bool], int] = {}
    endings: list[Ending] = []
    arrays: list[RunArrays] = []
    for batch in read_batches(sources):
        left_out += batch.left_out
        renumbered = np.empty(len(batch.endings), np.int32)
        # In the order in which they were last seen, so that the latest wins.
        for local, (run, result) in sorted(batch.endings.items(), key=lambda item: item[1][0]):
            test, state = tests.setdefault(result.key, len(tests)), State.of(result)
            identity = test, state, bool(result.unjudged)
            index = renumbered[local] = indices.setdefault(identity, len(indices))
            if index == len(endings):
                endings.append(Ending(test, state, result))
            endings[index].result, endings[index].run = result, len(arrays) + run
        arrays += [dataclasses.replace(a, endings=renumbered[a.endings]) for a in batch.runs]
    if not arrays:
        raise UserError(_why_empty(inputs, left_out))

    test_of = np.array([ending.test for ending in endings], np.int32)
    grid = np.full((len(arrays), len(tests)), ABSENT, np.int32)
    measures = np.zeros((*grid.shape, len(MEASURES)), np.uint16)
    errors = np.full(grid.shape, np.nan)
    for run, each in enumerate(arrays):
        grid[run, test_of[each.endings]] = each.endings
        measures[run, test_of[each.endings]] = each.measures
        errors[run, test_of[each.endings]] = each.errors
    runs = [each.run for each in arrays]
    history = History(runs, list(tests), endings, grid, measures, errors, left_out)
    mark_regressions(history)
    return history


def _why_empty(inputs: Sequence[Path], left_out: Sequence[LeftOut]) -> str:
    if left_out:
        return "\n  ".join(["no file can be used:", *(file.message for file in left_out)])
    patterns = ", ".join(f"*{suffix}" for suffix in SUFFIXES)
    return f"no results files ({patterns}) in {', '.join(map(str, inputs))}"
