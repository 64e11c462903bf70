"""Reading and writing results files: JSON Lines, plain or gzipped."""

import contextlib
import gzip
import re
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

from e2e.errors import UserError
from e2e.files import replacing
from e2e.ownership import FileKind
from e2e.results.lines import NewerFormat, NotJson, from_line, header_from_line, to_line
from e2e.results.records import End, HarnessFailure, Header, Record, Result, Run, Skip

MAX_LINE_BYTES = 64 * 2**20
MAX_FILE_BYTES = 2**30
MAX_LINES = 1_000_000


class DamagedFile(UserError):
    """The file is not a results file, a line of it cannot be read, or it is past a limit."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Writer:
    """Writes a results file line by line, so that a killed run leaves what it had."""

    def __init__(self, path: Path, header: Header) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = _open(path, "wt")
        self._write(to_line(header))

    def add(self, *records: Record) -> None:
        """Flushed once, since each flush makes a gzipped file larger."""
        self._stream.writelines(map(_within_limit, records))
        self._stream.flush()

    def end(self, end: End) -> None:
        """Mark the run as whole."""
        self._write(to_line(end))

    def close(self) -> None:
        self._stream.close()

    def _write(self, line: str) -> None:
        self._stream.write(line)
        self._stream.flush()


def write_run(path: Path, run: Run) -> None:
    """Write a whole run; `path` is replaced only once all of it is on disk."""
    with replacing(path) as draft, contextlib.closing(Writer(draft, run.header)) as writer:
        writer.add(*run.results, *run.harness_errors, *run.skips)
        if run.complete:
            writer.end(End(run.finished or now()))


def read_run(path: Path) -> Run:
    """Read a results file. One that stops early, even in mid-line, is a run cut short."""
    lines = _lines(path)
    header = _header(path, lines)
    results: dict[tuple[str, str], Result] = {}
    harness_errors: list[HarnessFailure] = []
    skips: list[Skip] = []
    end: End | None = None
    # All are read before any is decoded, so that a file past a limit is refused quickly.
    unread = deque(lines)
    while unread:
        number, line = unread.popleft()
        try:
            record = from_line(line)
        except ValueError as error:
            if isinstance(error, NotJson) and not (end or line.endswith("\n")):
                break
            raise DamagedFile(f"{path}:{number}: {error}") from None
        if isinstance(record, Result):
            if results.setdefault(record.key, record) is not record:
                test = f"{record.case}[{record.backend}]"
                raise DamagedFile(f"{path}:{number}: a second result for {test}")
        elif isinstance(record, HarnessFailure):
            harness_errors.append(record)
        elif isinstance(record, Skip):
            skips.append(record)
        elif record:
            end = record
    if end and header.planned:
        header = replace(header, planned=max(header.planned - end.skipped, 0))
    finished = end.finished if end else None
    return Run(header, list(results.values()), harness_errors, finished, end is not None, skips)


def read_header(path: Path) -> Header:
    """Read the first line alone."""
    return _header(path, _lines(path))


def _header(path: Path, lines: Iterator[tuple[int, str]]) -> Header:
    number, line = next(lines, (0, ""))
    if not line:
        raise DamagedFile(f"{path}: the file is empty, as after a run that could not start")
    try:
        return header_from_line(line)
    except NewerFormat as error:
        raise NewerFormat(f"{path} {error}") from None
    except ValueError as error:
        raise DamagedFile(f"{path}:{number}: {error}") from None


def _starts_as_results(path: Path) -> bool:
    try:
        _, line = next(_lines(path), (0, ""))
    except DamagedFile:
        return False
    return bool(re.match(r'\s*\{.*"kind":\s*"run"', line)) or not path.stat().st_size


RESULTS = FileKind("is not a results file", _starts_as_results)
"""Whole or damaged."""


def _within_limit(record: Record) -> str:
    line = to_line(record)
    too_long = len(line) > MAX_LINE_BYTES
    return to_line(_abridged(record)) if too_long and isinstance(record, Result) else line


def _abridged(result: Result) -> Result:
    """With only the first call at which each value is wrong in each way."""
    wrong = {(m.what, m.name, m.kind): m for m in reversed(result.mismatches)}
    unjudged = {(u.what, u.name): u for u in reversed(result.unjudged)}
    mismatches = sorted(wrong.values(), key=lambda mismatch: mismatch.call)
    return replace(result, mismatches=mismatches, unjudged=list(unjudged.values()))


def _open(path: Path, mode: Literal["rt", "wt"]) -> IO[str]:
    encoding = "utf-8-sig" if mode == "rt" else "utf-8"
    if path.suffix == ".gz":
        return gzip.open(path, mode, encoding=encoding)
    return path.open(mode, encoding=encoding)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    number = size = 0
    try:
        with _open(path, "rt") as stream:
            while line := stream.readline(MAX_LINE_BYTES + 1):
                number, size = number + 1, size + len(line)
                if len(line) > MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES >> 20} MiB"
                    raise DamagedFile(f"{path}:{number}: the line is over the limit of {limit}")
                if number > MAX_LINES or size > MAX_FILE_BYTES:
                    limit = f"{MAX_LINES:,} lines or {MAX_FILE_BYTES >> 20:,} MiB, unzipped"
                    raise DamagedFile(f"{path}: the file is over the limit of {limit}")
                if not line.isspace():
                    yield number, line
    except EOFError:
        return  # A gzip stream whose writer was killed.
    except (gzip.BadGzipFile, zlib.error, UnicodeDecodeError) as error:
        raise DamagedFile(f"{path}: not a results file: {error}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
