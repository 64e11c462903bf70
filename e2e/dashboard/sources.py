"""Finding the results files of a history, and putting them in order."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.results.file import read_header, read_run
from e2e.results.lines import NewerFormat
from e2e.results.merge import utc_time
from e2e.results.records import Header

SUFFIXES = (".jsonl", ".json", ".gz")


@dataclass(frozen=True)
class LeftOut:
    """A file that is not part of the history, and why."""

    path: Path
    message: str
    header: Header | None = None
    is_copy: bool = False


@dataclass(frozen=True)
class RunFile:
    path: Path
    header: Header


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with no more of this machine's folders than tells it from the others."""
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        namesakes[path.name].append(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        shared = os.path.commonpath([path.absolute().parent for path in group])
        names |= {path: path.absolute().relative_to(shared).as_posix() for path in group}
    return names


def later_files(left_out: Sequence[LeftOut], run: RunFile, finished: str | None) -> list[LeftOut]:
    """The files that may hold a later run than this one, whose figures would then be stale."""
    started = utc_time(run.header.started)
    shards = [file.header for file in left_out if file.header and _is_shard(file.header)]
    was_merged = any(utc_time(shard.started) == started for shard in shards)

    def may_be_later(file: LeftOut) -> bool:
        if file.header is None:
            # Neither is proof: names need not be dates, and a checkout renews the times.
            return file.path.name >= run.path.name or _written(file.path) >= _written(run.path)
        if was_merged and finished and _is_shard(file.header):
            return utc_time(file.header.started) > utc_time(finished)
        return utc_time(file.header.started) >= started

    return [file for file in left_out if not file.is_copy and may_be_later(file)]


def find_run_files(
    inputs: Sequence[Path], without: Path | None = None
) -> tuple[list[RunFile], list[LeftOut]]:
    """The runs among files and folders, oldest first, and the files that are none."""
    candidates: list[RunFile] = []
    left_out: list[LeftOut] = []
    found = (path for given in inputs for path in _files(given) if without not in path.parents)
    for path in {path.resolve(): path for path in found}.values():
        try:
            header = read_header(path)
        except NewerFormat:
            raise
        except UserError as error:
            left_out.append(LeftOut(path, str(error)))
            continue
        if _is_shard(header):
            shard = "/".join(map(str, header.shard or ()))
            message = f"{path}: only shard {shard}; `e2e merge` joins shards"
            left_out.append(LeftOut(path, message, header))
        else:
            candidates.append(RunFile(path, header))

    sources: list[RunFile] = []
    for source in sorted(candidates, key=lambda source: utc_time(source.header.started)):
        # Compared with its own copy, a run would show no regression.
        if original := next((other for other in sources if _same_run(other, source)), None):
            message = f"{source.path}: a copy of {original.path.name}"
            left_out.append(LeftOut(source.path, message, is_copy=True))
        else:
            sources.append(source)
    return sources, left_out


def _is_shard(header: Header) -> bool:
    return header.shard is not None and header.shard[1] != 1


def _written(path: Path) -> float:
    return path.stat().st_mtime if path.exists() else math.inf


def _files(given: Path) -> Iterator[Path]:
    if not given.exists():
        raise UserError(f"{given}: no such file or folder")
    if not given.is_dir():
        yield given
        return
    for path in sorted(given.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(given).parts)
        if path.suffix in SUFFIXES and not hidden and not path.is_dir():
            yield path


def _same_run(one: RunFile, other: RunFile) -> bool:
    try:
        return one.header == other.header and read_run(one.path) == read_run(other.path)
    except UserError:
        return False  # The damage is reported when the file is read in full.
