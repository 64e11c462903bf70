"""Joining the shards of a run into the run that one machine would have made."""

import dataclasses
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from e2e.errors import UserError
from e2e.results.changes import differences
from e2e.results.evidence import Coverage
from e2e.results.records import Header, Run

Shard = tuple[Path, Run]

# Header fields that all shards of a run share, and what a difference in each means.
_SHARED = {
    "backends": "ran different backends",
    "tier": "ran different tiers",
    "options": "ran with different options",
    "partial": "selected different tests",
    "selection": "selected different tests",
}


def utc_time(timestamp: str) -> datetime:
    """An ISO 8601 timestamp as a time in UTC, which it is taken to be if it names no zone."""
    parsed = datetime.fromisoformat(timestamp)
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def merge(shards: Sequence[Shard]) -> Run:
    """Join all shards of one run. The run is cut short if any of them is."""
    shards = _in_order(shards)
    for other in shards[1:]:
        _check_same_run(shards[0], other)
    _check_disjoint(shards)
    for path, run in shards:
        if run.complete and Coverage.of(run).cut_short:
            held, planned = len(run.results) + len(run.harness_errors), run.header.planned
            raise UserError(f"{path} holds {held} of its {planned} results: lines are lost")

    runs = [run for _, run in shards]
    complete = all(run.complete for run in runs)
    ends = [_finish(path, run.finished) for path, run in shards if run.finished]
    return Run(
        _header([run.header for run in runs]),
        sorted((result for run in runs for result in run.results), key=lambda result: result.key),
        [error for run in runs for error in run.harness_errors],
        finished=max(ends, key=utc_time, default=None) if complete else None,
        complete=complete,
        # Each shard names a file that was skipped as a whole.
        skips=list(dict.fromkeys(skip for run in runs for skip in run.skips)),
    )


def _in_order(shards: Sequence[Shard]) -> list[Shard]:
    """Shards 1 to N, each once."""
    found: dict[int, Shard] = {}
    total = 0
    for path, run in shards:
        if run.header.shard is None:
            raise UserError(f"{path} is not a shard: it was not run with --shard I/N")
        index, count = run.header.shard
        total = total or count
        if count != total:
            raise UserError(
                f"{path} is shard {index}/{count}, but {shards[0][0]} is one of {total} shards"
            )
        if not 1 <= index <= count:
            raise UserError(f"{path} claims to be shard {index}/{count}, which cannot exist")
        if index in found:
            raise UserError(f"shard {index}/{total} is repeated: {found[index][0]} and {path}")
        found[index] = path, run
    if not found:
        raise UserError("there are no shards to merge")
    missing = [f"{index}/{total}" for index in range(1, total + 1) if index not in found]
    if missing:
        raise UserError(f"missing shard{'s' * (len(missing) > 1)} {', '.join(missing)}")
    return [found[index] for index in sorted(found)]


def _check_same_run(one: Shard, other: Shard) -> None:
    files = f"{one[0]} and {other[0]}"
    first, second = one[1].header, other[1].header
    if how := _differences(first.toolchain, second.toolchain):
        raise UserError(f"mixed toolchains in {files}: {how}")
    for backend, setup in first.setups.items():
        # Shards may run on machines with different CPUs.
        other_setup = {**second.setups.get(backend, setup), "device": ""}
        if how := _differences({**setup, "device": ""}, other_setup):
            raise UserError(f"{files} set up {backend} differently: {how}")
    for name, meaning in _SHARED.items():
        left, right = getattr(first, name), getattr(second, name)
        if left != right:
            raise UserError(f"{files} {meaning}: `{name}` is {left!r} and {right!r}")


def _differences(left: Mapping[str, str], right: Mapping[str, str]) -> str:
    return "; ".join("{} is {} and {}".format(*each) for each in differences(left, right))


def _check_disjoint(shards: Sequence[Shard]) -> None:
    owners: dict[tuple[str, str], Path] = {}
    for path, run in shards:
        for result in run.results:
            owner = owners.setdefault(result.key, path)
            if owner != path:
                test = f"{result.case}[{result.backend}]"
                raise UserError(f"{test!r} is in both {owner} and {path}: the shards overlap")


def _finish(path: Path, finished: str) -> str:
    try:
        utc_time(finished)
    except (TypeError, ValueError):
        raise UserError(f"{path}: `finished` cannot be {finished!r:.60}") from None
    return finished


def _setup(backend: str, headers: Sequence[Header]) -> dict[str, str]:
    setups = [header.setups[backend] for header in headers if backend in header.setups]
    values = {name: {setup[name] for setup in setups if name in setup} for name in setups[0]}
    return {name: "; ".join(sorted(each)) for name, each in values.items()}


def _header(headers: Sequence[Header]) -> Header:
    planned = [header.planned for header in headers if header.planned is not None]
    return dataclasses.replace(
        headers[0],
        started=min((header.started for header in headers), key=utc_time),
        shard=None,
        planned=sum(planned) if len(planned) == len(headers) else None,
        setups={backend: _setup(backend, headers) for backend in headers[0].setups},
        extra={name: v for header in reversed(headers) for name, v in header.extra.items()},
    )
