"""One line of a results file, to and from its record. The types of the records are the checks."""

import dataclasses
import json
import re
import typing
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from e2e.results.records import (
    FORMAT,
    MAX_SHARDS,
    Cause,
    End,
    HarnessFailure,
    Header,
    Outcome,
    Record,
    Result,
    Skip,
    Stage,
)

MAX_NUMBER = 10**9
MAX_NESTING = 32

_KINDS: Mapping[type, str] = {Result: "result", HarnessFailure: "fault", Skip: "skip", End: "end"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_NUMBER)]
_Seconds = Annotated[float, msgspec.Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]


class _Attempt(msgspec.Struct):
    """A `Cause` is stored as an object, where msgspec would read a named tuple from an array."""

    outcome: Outcome
    stage: Stage | None = None
    signature: str = ""


class _Kind(msgspec.Struct):
    kind: str
    format: Any = None


def _stored(kind: Any) -> Any:
    """The type that msgspec is to check for: sequences are tuples, and counts are bounded."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Sequence:
        return tuple.__class_getitem__((_stored(arguments[0]), ...))
    if origin is Mapping:
        values = _Seconds if arguments[1] is float else _stored(arguments[1])
        return dict.__class_getitem__((str, values))
    if type(None) in arguments:
        return _stored(arguments[0]) | None
    return {int: _Count, Cause: _Attempt}.get(kind, kind)


def _struct(record: type, kind: str) -> Any:
    fields = [
        (f.name, _stored(f.type), msgspec.field(**_default(f))) for f in dataclasses.fields(record)
    ]
    return msgspec.defstruct(record.__name__, fields, tag_field="kind", tag=kind)


def _default(field: dataclasses.Field[Any]) -> dict[str, Any]:
    both = {"default": field.default, "default_factory": field.default_factory}
    return {name: value for name, value in both.items() if value is not dataclasses.MISSING}


_RECORDS = {_struct(record, kind): record for record, kind in _KINDS.items()}
_HEADER = _struct(Header, "run")
_decode = msgspec.json.Decoder(typing.Union[*_RECORDS]).decode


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
        decoded = _decode(line)
    except (msgspec.MsgspecError, RecursionError):
        values = _values(line)
        kind = _checked(values, _Kind).kind
        if kind == "run":
            raise ValueError("a second run starts here; `e2e merge` joins files") from None
        if kind not in _KINDS.values():
            return None
        decoded = _checked(values, typing.Union[*_RECORDS])
    kind_of_record = _RECORDS[type(decoded)]
    if kind_of_record is Result:
        if decoded.attempts:
            decoded.attempts = tuple(Cause(*msgspec.structs.astuple(a)) for a in decoded.attempts)
        if any(abs(mismatch.call) > MAX_NUMBER for mismatch in decoded.mismatches):
            raise ValueError(f"the `call` of a mismatch is over the limit of {MAX_NUMBER:,}")
    record: Record | End = kind_of_record(*msgspec.structs.astuple(decoded))
    return record


def format_of(line: str) -> int:
    """The format that a first line declares."""
    first = _checked(_values(line), _Kind)
    if first.kind != "run":
        raise ValueError('a results file starts with a line of kind "run"')
    if type(first.format) is not int or not 0 <= first.format <= MAX_NUMBER:
        raise ValueError(f"`format` cannot be {first.format!r:.60}")
    return first.format


def header_from_line(line: str) -> Header:
    values = _values(line)
    known = {"kind", "format", *_HEADER.__struct_fields__}
    extra = {name: value for name, value in values.items() if name not in known}
    decoded = _checked({"toolchain": {}, **values, "extra": extra}, _HEADER)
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


def _values(line: str) -> Any:
    """The slow way, for what msgspec does not take as it is: a null field is an absent one."""
    try:
        return _tidied(json.loads(line, parse_float=_finite, parse_constant=_finite), 0)
    except RecursionError:
        raise ValueError(f"nested deeper than the limit of {MAX_NESTING} levels") from None


def _finite(text: str) -> float:
    if abs(number := float(text)) < float("inf"):
        return number
    raise ValueError(f"{text:.20} is not a finite number")


def _tidied(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if item is not None or depth)
        return {storable(key): _tidied(item, depth + 1) for key, item in kept}
    if isinstance(value, list):
        return [_tidied(item, depth + 1) for item in value]
    return storable(value) if isinstance(value, str) else value


def _checked(values: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(values, kind)
    except (msgspec.ValidationError, OverflowError) as error:
        raise ValueError(f"{error!s:.200}") from None
