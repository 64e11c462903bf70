"""A quick way from a line to a `Result`: reading takes most of the time that a build needs."""

import dataclasses
import typing
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from e2e.results.records import Result


def _field(field: dataclasses.Field[Any]) -> Any:
    """A field of `Result` as msgspec takes it, with sequences as tuples."""
    kind: Any = field.type
    if typing.get_origin(kind) is Sequence:
        kind = tuple.__class_getitem__((*typing.get_args(kind), ...))
    if field.default_factory is not dataclasses.MISSING:
        return field.name, kind, msgspec.field(default_factory=field.default_factory)
    if field.default is not dataclasses.MISSING:
        return field.name, kind, field.default
    return field.name, kind


_FIELDS = [("kind", Literal["result"]), *map(_field, dataclasses.fields(Result))]
_decode = msgspec.json.Decoder(msgspec.defstruct("Line", _FIELDS)).decode


def decode_result(line: str) -> Result | None:
    """The result on an ordinary line. Any other line is left to the reader, which explains it."""
    try:
        return Result(*msgspec.structs.astuple(_decode(line))[1:])
    except (msgspec.MsgspecError, RecursionError):
        return None
