"""Reading and writing results files: JSON Lines, plain or gzipped."""

import contextlib
import dataclasses
import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

from e2e.errors import UserError
from e2e.files import replacing
from e2e.results.records import (
    FORMAT,
    Cause,
    Fault,
    Header,
    Mismatch,
    Outcome,
    Result,
    Run,
    Stage,
    Unjudged,
    Verdict,
)

Shortcut = Callable[[str], Result | None]


class DamagedFile(UserError):
    """The file is not a results file, or a line of it cannot be read."""


class NewerFormat(UserError):
    """The file was written by a later release."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Writer:
    """Writes a results file line by line, so that a killed run leaves what it had."""

    def __init__(self, path: Path, header: Header) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = _open(path, "wt")
        fields = dataclasses.asdict(header)
        self._write({"kind": "run", "format": FORMAT, **fields.pop("extra"), **fields})

    def add(self, record: Result | Fault) -> None:
        self._write(to_json(record))

    def end(self, finished: str | None = None) -> None:
        """Mark the run as whole."""
        self._write({"kind": "end", "finished": finished or now()})

    def close(self) -> None:
        self._stream.close()

    def _write(self, record: Mapping[str, Any]) -> None:
        self._stream.write(json.dumps(record, allow_nan=False) + "\n")
        self._stream.flush()


def write_run(path: Path, run: Run) -> None:
    """Write a whole run; `path` is replaced only once all of it is on disk."""
    with replacing(path) as draft, contextlib.closing(Writer(draft, run.header)) as writer:
        for result in run.results:
            writer.add(result)
        for fault in run.faults:
            writer.add(fault)
        if run.complete:
            writer.end(run.finished)


def read_run(path: Path, *, shortcut: Shortcut | None = None) -> Run:
    """Read a results file. One that stops early, even in mid-line, is a run cut short.

    `shortcut` is offered each line after the first, and gives its result or None.
    """
    return _parse(path, _lines(path), shortcut)


def read_header(path: Path) -> Header:
    """Read the first line alone."""
    return _parse(path, islice(_lines(path), 1)).header


def _parse(path: Path, lines: Iterable[tuple[int, str]], shortcut: Shortcut | None = None) -> Run:
    header: Header | None = None
    results: dict[tuple[str, str], Result] = {}
    faults: list[Fault] = []
    end: Mapping[str, Any] | None = None

    def add(result: Result) -> None:
        if results.setdefault(result.key, result) is not result:
            raise ValueError(f"a second result for {result.case}[{result.backend}]")

    for number, line in lines:
        try:
            if shortcut and header and (result := shortcut(line)):
                add(result)
                continue
            record = json.loads(line)
            kind = _field(record, "kind", str)
            if header is None:
                header = _header(record, path)
            elif kind == "result":
                add(result_from_json(record))
            elif kind == "fault":
                faults.append(fault_from_json(record))
            elif kind == "end":
                end = record
            elif kind == "run":
                raise ValueError("a second run starts here; `e2e merge` joins files")
        except json.JSONDecodeError as error:
            if header is not None and end is None and not line.endswith("\n"):
                break
            raise DamagedFile(f"{path}:{number}: not JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise DamagedFile(f"{path}:{number}: {error}") from None
    if header is None:
        raise DamagedFile(f"{path}: the file is empty")
    finished = end.get("finished") if end else None
    return Run(header, list(results.values()), faults, finished, complete=end is not None)


def to_json(record: Result | Fault) -> dict[str, Any]:
    """The record as plain JSON values, which is also how it travels in pytest's reports."""
    fields = dataclasses.asdict(record)
    if isinstance(record, Result):
        fields["attempts"] = [attempt._asdict() for attempt in record.attempts]
    kind = "result" if isinstance(record, Result) else "fault"
    plain: dict[str, Any] = json.loads(json.dumps({"kind": kind, **fields}))
    return plain


def result_from_json(record: Mapping[str, Any]) -> Result:
    outcome, stage, signature = _cause(record)
    seconds = _field(record, "seconds", dict, {})
    if not _NUMBERS.issuperset(map(type, seconds.values())):
        raise ValueError("`seconds` holds something other than numbers")
    return Result(
        case=_field(record, "case", str),
        backend=_field(record, "backend", str),
        outcome=outcome,
        stage=stage,
        signature=signature,
        message=_field(record, "message", str, ""),
        verdict=Verdict(_field(record, "verdict", str, "expected")),
        mismatches=tuple(map(_mismatch, _field(record, "mismatches", list, ()))),
        seconds=seconds,
        error=_field(record, "error", (int, float), None),
        help=_strings(record, "help"),
        cached=_strings(record, "cached"),
        attempts=tuple(map(_cause, _field(record, "attempts", list, ()))),
        reason=_field(record, "reason", str, ""),
        calls=_field(record, "calls", int, 0),
        entries=_field(record, "entries", int, 0),
        area=_field(record, "area", str, ""),
        tier=_field(record, "tier", str, "default"),
        path=_field(record, "path", str, ""),
        source=_field(record, "source", str, ""),
        operator=_field(record, "operator", str, ""),
        direction=_field(record, "direction", str, ""),
        unjudged=tuple(map(_unjudged, _field(record, "unjudged", list, ()))),
    )


def fault_from_json(record: Mapping[str, Any]) -> Fault:
    return Fault(*(_field(record, name, str, "") for name in ("case", "backend", "message")))


def _open(path: Path, mode: Literal["rt", "wt"]) -> IO[str]:
    encoding = "utf-8-sig" if mode == "rt" else "utf-8"
    if path.suffix == ".gz":
        return gzip.open(path, mode, encoding=encoding)
    return path.open(mode, encoding=encoding)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with _open(path, "rt") as stream:
            yield from ((n, line) for n, line in enumerate(stream, 1) if not line.isspace())
    except EOFError:
        return  # A gzip stream whose writer was killed.
    except (gzip.BadGzipFile, zlib.error, UnicodeDecodeError) as error:
        raise DamagedFile(f"{path}: not a results file: {error}") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


_REQUIRED: Any = object()
_NUMBERS = frozenset({int, float})


def _field(record: Any, name: str, kind: type | tuple[type, ...], default: Any = _REQUIRED) -> Any:
    try:
        value = record.get(name)
    except AttributeError:
        raise ValueError(f"expected an object with `{name}`") from None
    if isinstance(value, kind):
        return value
    if value is not None:
        raise ValueError(f"`{name}` cannot be {value!r:.60}")
    if default is _REQUIRED:
        raise ValueError(f"`{name}` is missing")
    return default


def _strings(record: Any, name: str) -> tuple[str, ...]:
    return tuple(map(str, _field(record, name, list, ())))


def _cause(record: Any) -> Cause:
    stage = _field(record, "stage", str, None)
    return Cause(
        Outcome(_field(record, "outcome", str)),
        Stage(stage) if stage else None,
        _field(record, "signature", str, ""),
    )


def _mismatch(record: Any) -> Mismatch:
    return Mismatch(
        _field(record, "call", int, 0),
        _field(record, "what", str),
        _field(record, "name", str, ""),
        _field(record, "detail", str, ""),
        _field(record, "kind", str, ""),
    )


def _unjudged(record: Any) -> Unjudged:
    place = _mismatch(record)
    count, cause = _field(record, "count", int, 0), _field(record, "cause", str, "")
    return Unjudged(place.call, place.what, place.name, count, cause, place.detail)


def _header(record: Mapping[str, Any], path: Path) -> Header:
    if record["kind"] != "run":
        raise ValueError('a results file starts with a line of kind "run"')
    version = _field(record, "format", int)
    if version > FORMAT:
        raise NewerFormat(
            f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade torch-e2e"
        )
    started = _field(record, "started", str)
    datetime.fromisoformat(started)
    shard = _field(record, "shard", list, None)
    if shard is not None and [type(part) for part in shard] != [int, int]:
        raise ValueError(f"`shard` cannot be {shard!r:.60}")
    backends = _field(record, "backends", dict, {})
    known = {"kind", "format", *(field.name for field in dataclasses.fields(Header))}
    return Header(
        started=started,
        toolchain={name: str(v) for name, v in _field(record, "toolchain", dict, {}).items()},
        backends={name: _strings(backends, name) for name in backends},
        tier=_field(record, "tier", str, "default"),
        options=_strings(record, "options"),
        expectations=_field(record, "expectations", str, None),
        partial=_field(record, "partial", bool, False),
        shard=tuple(shard) if shard else None,
        selection=_field(record, "selection", str, ""),
        planned=_field(record, "planned", int, None),
        extra={name: value for name, value in record.items() if name not in known},
    )
