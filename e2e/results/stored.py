"""Turning what a file holds into today's form, as it is read.

No other module knows how earlier releases wrote, or takes a fact from the words of a mismatch.
"""

import re
from dataclasses import dataclass, fields

from e2e.results.records import NON_FINITE, TYPE, VALUES, Mismatch
from e2e.results.same_failure import without_advice

_ELEMENT = re.compile(
    r"(?: (?P<noun>\w+) differ|%)(?:, (?:first|furthest) at \[(?P<index>\d{1,18}(,\d{1,18})*)\])?"
    r": eager (?P<eager>\S+), compiled (?P<compiled>\S+)$"
)
_WRONG_TYPE = re.compile(
    r"(?: in eager, .* compiled| is missing from the compiled program|: eager has none)$"
)
# Escaped backslashes and whole pairs are matched only so that they are passed over.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_FIELDS = [field.name for field in fields(Mismatch)]


@dataclass(frozen=True, slots=True)
class StoredMismatch(Mismatch):
    kind: str = ""
    """The first releases stated none."""
    index: tuple[int, ...] | None = None


def mismatch(stored: StoredMismatch) -> Mismatch:
    """With the fields that it lacks taken from its `detail`, which shows one wrong element."""
    values = {name: getattr(stored, name) for name in _FIELDS}
    shown = TYPE if not stored.kind and _WRONG_TYPE.search(stored.detail) else VALUES
    if element := _ELEMENT.search(stored.detail):
        eager, compiled = ("nan" in v or "inf" in v for v in element.group("eager", "compiled"))
        shown = NON_FINITE if compiled and not eager else VALUES
        if stored.index is None:
            values["index"] = tuple(map(int, re.findall(r"\d+", element["index"] or "")))
            values["change"] = element["noun"] == "changes"
        if stored.kind == NON_FINITE and shown != NON_FINITE:
            values["first_kind"] = shown
    if not stored.kind:
        values |= {"kind": shown, "first_only": True}
    return Mismatch(**values)


def signature(stored: str) -> str:
    """Earlier releases kept PyTorch's advice, and quoted a line of the case, which may move."""
    return without_advice(stored.partition(", {'stack_trace':")[0])


def line(stored: str) -> str:
    """A line of JSON with its lone surrogates spelt out. Python writes them, msgspec reads none."""
    if "\\ud" not in stored:
        return stored
    return _ESCAPE.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], stored)
