"""Boiling results files down to arrays, several files at a time and on several cores.

Night after night most tests end as they did before. So a run is kept as an array of indices into a
list of distinct endings, with one whole `Result` for each ending, and an array of measurements.
"""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from e2e.dashboard.sources import LeftOut, RunFile
from e2e.dashboard.timeline import PastRun
from e2e.errors import UserError
from e2e.machine import usable_cores
from e2e.results.changes import State, fails_unexpectedly
from e2e.results.conditions import Conditions
from e2e.results.evidence import Coverage
from e2e.results.file import read_run
from e2e.results.records import Record, Result, Stage

MEASURES = ("error", *Stage)
FILES_PER_BATCH = 24
MAX_PROCESSES = 4  # Each holds a run and a batch's endings in memory.
# A backend that finds its binary in the cache may skip all of these.
_BUILDING = (Stage.EXPORT, Stage.IMPORT, Stage.LOWER, Stage.COMPILE)


@dataclass(frozen=True)
class RunArrays:
    run: PastRun
    endings: NDArray[np.int32]
    """For each result, an index into the batch's `endings`."""
    measures: NDArray[np.uint16]
    """For each result, its `MEASURES` as `quantise` gives them."""
    errors: NDArray[np.float64]
    """For each wrong answer its exact error, which can make it worse; else NaN."""


@dataclass
class Batch:
    """Consecutive runs."""

    runs: list[RunArrays] = field(default_factory=list)
    endings: dict[int, tuple[int, Result]] = field(default_factory=dict)
    """For each state that each test was in, the last of `runs` that had it, and its result."""
    left_out: list[LeftOut] = field(default_factory=list)


def read_batches(sources: Sequence[RunFile]) -> Iterator[Batch]:
    parts = [sources[i : i + FILES_PER_BATCH] for i in range(0, len(sources), FILES_PER_BATCH)]
    if len(parts) <= 1:
        yield from map(_read_batch, parts)
        return
    processes = min(len(parts), usable_cores(), MAX_PROCESSES)
    # Records form no cycles, and looking for some would take a quarter of the time.
    with ProcessPoolExecutor(processes, initializer=gc.disable) as pool:
        yield from pool.map(_read_batch, parts)


def quantise(values: NDArray[np.float64]) -> NDArray[np.uint16]:
    """16 bits a value, to 0.12%: 0 is unknown, 1 is zero, and n is 10 ** ((n - 32768) / 1000)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        codes = np.clip(np.rint(np.log10(values) * 1000) + 32768, 1, 65535)
    quantised: NDArray[np.uint16] = np.nan_to_num(codes, nan=0).astype(np.uint16)
    return quantised


def _read_batch(sources: Sequence[RunFile]) -> Batch:
    batch = Batch()
    indices: dict[object, int] = {}
    stages = tuple(Stage)
    for source in sources:
        try:
            run = read_run(source.path)
        except UserError as error:
            batch.left_out.append(LeftOut(source.path, str(error), source.header))
            continue
        rows = [(result.error, *map(_spent(result).get, stages)) for result in run.results]
        measures = quantise(np.array(rows, np.float64).reshape(-1, len(MEASURES)))
        errors = np.array([r.error if r.mismatches else None for r in run.results], np.float64)
        endings = [indices.setdefault(_ending(result), len(indices)) for result in run.results]
        batch.endings.update(zip(endings, zip(repeat(len(batch.runs)), run.results), strict=True))
        unexpected = Counter(r.backend for r in run.results if fails_unexpectedly(r))
        records: tuple[Record, ...] = (*run.results, *run.harness_errors, *run.skips)
        backends = frozenset(run.header.backends) | {record.backend for record in records}
        past = PastRun(
            source, Coverage.of(run), run.finished, unexpected, backends, Conditions.of(run)
        )
        batch.runs.append(RunArrays(past, np.array(endings, np.int32), measures, errors))
    return batch


def _spent(result: Result) -> Mapping[str, float]:
    """The time of a stage that the cache served says nothing of the compiler."""
    if not result.cached:
        return result.seconds
    served = _BUILDING if Stage.COMPILE in result.cached else result.cached
    return {stage: time for stage, time in result.seconds.items() if stage not in served}


def _ending(result: Result) -> object:
    """Tells results apart at least as finely as `load_history` does, and is quick."""
    return (
        result.case,
        result.backend,
        result.outcome,
        result.stage,
        result.signature,
        result.verdict,
        result.attempts,
        result.possible_outcomes,
        State.of(result) if result.mismatches else None,
        bool(result.unjudged),
    )
