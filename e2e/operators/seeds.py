"""The calls that all others are varied from."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.operators.calls import Call
from e2e.torch_internals import schemas

FILE = Path(__file__).with_suffix(".txt")


@dataclass(frozen=True)
class Seeds:
    """Those of one overload, the most telling first."""

    calls: Sequence[Call]
    rare: bool
    """Whether compilers meet it only decomposed, if at all. It is then varied less."""


def operators() -> Sequence[str]:
    """As in `aten.add`."""
    return list(_lines())


def overloads_of(operator: str) -> Sequence[str]:
    return list(_lines()[operator])


def seeds_of(operator: str) -> list[Seeds]:
    return [
        Seeds([Call.parse(line.lstrip("?")) for line in lines], lines[0].startswith("?"))
        for lines in _lines().get(operator, {}).values()
    ]


@functools.cache
def _lines() -> Mapping[str, Mapping[str, Sequence[str]]]:
    """By operator and overload."""
    found: dict[str, dict[str, list[str]]] = {}
    for line in FILE.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            _, named, backward = line.partition("backward='")
            tested = backward.partition("'")[0] if named else line.lstrip("?").partition("(")[0]
            found.setdefault(schemas.operator_of(tested), {}).setdefault(tested, []).append(line)
    return found
