"""One line of a results file, to and from its record. The types of the records are the checks."""

import dataclasses
import json
import re
import typing
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from e2e.errors import UserError
from e2e.results import stored
from e2e.results.records import (
    FORMAT,
    MAX_SHARDS,
    Cause,
    End,
    HarnessFailure,
    Header,
    Mismatch,
    Outcome,
    Record,
    Result,
    Skip,
    Stage,
)

MAX_NUMBER = 10**9
MAX_NESTING = 32

_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_KINDS: Mapping[type, str] = {Result: "result", HarnessFailure: "fault", Skip: "skip", End: "end"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_NUMBER)]
_Seconds = Annotated[float, msgspec.Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]


class NewerFormat(UserError):
    """The file was written by a later release."""


class NotJson(ValueError):
    """The line is damaged, or stops early."""


class _Attempt(msgspec.Struct):
    """A `Cause` is stored as an object, where msgspec would read a named tuple from an array."""

    outcome: Outcome
    stage: Stage | None = None
    signature: str = ""


def _checked_as(kind: Any) -> Any:
    """The type that msgspec is to check for: sequences are tuples, and counts are bounded."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Sequence:
        return tuple.__class_getitem__((_checked_as(arguments[0]), ...))
    if origin is Mapping:
        values = _Seconds if arguments[1] is float else _checked_as(arguments[1])
        return dict.__class_getitem__((str, values))
    if type(None) in arguments:
        return _checked_as(arguments[0]) | None
    return {int: _Count, Cause: _Attempt, Mismatch: stored.StoredMismatch}.get(kind, kind)


def _struct(record: type, kind: str) -> Any:
    fields = [
        (f.name, _checked_as(f.type), msgspec.field(**_default(f)))
        for f in dataclasses.fields(record)
    ]
    return msgspec.defstruct(record.__name__, fields, tag_field="kind", tag=kind)


def _default(field: dataclasses.Field[Any]) -> dict[str, Any]:
    both = {"default": field.default, "default_factory": field.default_factory}
    return {name: value for name, value in both.items() if value is not dataclasses.MISSING}


_RECORDS = {_struct(record, kind): record for record, kind in _KINDS.items()}
_HEADER = _struct(Header, "run")
_ANY_RECORD = msgspec.json.Decoder(typing.Union[*_RECORDS])
_OBJECT = msgspec.json.Decoder(dict[str, Any])


def to_json(record: Record | End | Header) -> dict[str, Any]:
    """The record as the values of its line."""
    fields: dict[str, Any] = msgspec.to_builtins(record)
    if isinstance(record, Header):
        return {"kind": "run", "format": FORMAT, **fields.pop("extra"), **fields}
    if isinstance(record, Result):
        fields["attempts"] = [attempt._asdict() for attempt in record.attempts]
    return {"kind": _KINDS[type(record)], **fields}


def to_line(record: Record | End | Header) -> str:
    return json.dumps(to_json(record), allow_nan=False) + "\n"


def from_line(line: str) -> Record | End | None:
    """Any line but the first; None if it is of an unknown kind. A bad one is a `ValueError`."""
    try:
        decoded = _decode(line, _ANY_RECORD)
    except ValueError:
        kind = _decode(line, _OBJECT).get("kind")
        if kind == "run":
            raise ValueError("a second run starts here; `e2e merge` joins files") from None
        if kind in _KINDS.values() or not isinstance(kind, str):
            raise
        return None
    kind_of_record = _RECORDS[type(decoded)]
    if kind_of_record is Result:
        if any(abs(mismatch.call) > MAX_NUMBER for mismatch in decoded.mismatches):
            raise ValueError(f"the `call` of a mismatch is over the limit of {MAX_NUMBER:,}")
        decoded.signature = stored.signature(decoded.signature)
        decoded.mismatches = tuple(map(stored.mismatch, decoded.mismatches))
        decoded.attempts = tuple(
            Cause(a.outcome, a.stage, stored.signature(a.signature)) for a in decoded.attempts
        )
    record: Record | End = kind_of_record(*msgspec.structs.astuple(decoded))
    return record


def header_from_line(line: str) -> Header:
    values = _decode(line, _OBJECT)
    if values.get("kind") != "run":
        raise ValueError('a results file starts with a line of kind "run"')
    if type(version := values.get("format")) is not int or not 0 <= version <= MAX_NUMBER:
        raise ValueError(f"`format` cannot be {version!r:.60}")
    if version > FORMAT:
        raise NewerFormat(
            f"has format {version}, and this release reads up to {FORMAT}: upgrade torch-e2e"
        )
    if _nests_deeper(values, MAX_NESTING):
        raise ValueError(_TOO_DEEP)
    known = {"kind", "format", *_HEADER.__struct_fields__}
    extra = {name: value for name, value in values.items() if name not in known}
    try:
        decoded = msgspec.convert({"toolchain": {}, **values, "extra": extra}, _HEADER)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error!s:.200}") from None
    header = Header(*msgspec.structs.astuple(decoded))
    try:
        datetime.fromisoformat(header.started).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"`started` cannot be {header.started!r:.60}") from None
    if header.shard is not None and (len(header.shard) != 2 or header.shard[1] > MAX_SHARDS):
        raise ValueError(f"`shard` must be [I, N] with N up to {MAX_SHARDS:,}")
    return header


def storable(text: str) -> str:
    """With lone surrogates spelt out. Python makes them of bytes that are not UTF-8."""
    return _SURROGATE.sub(lambda found: ascii(found[0])[1:-1], text)


def _decode(line: str, decoder: "msgspec.json.Decoder[Any]") -> Any:
    try:
        return decoder.decode(stored.line(line))
    except msgspec.ValidationError as error:
        raise ValueError(f"{error!s:.200}") from None
    except msgspec.DecodeError as error:
        raise NotJson(f"not JSON: {error}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _nests_deeper(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_nests_deeper(item, levels - 1) for item in items)
