"""Patterns, which name many calls of the sweep at once (docs/sweep.md#names)."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

SWEEP = "Sweep."
Label = TypeVar("Label", bound=Hashable)


def is_pattern(name: str) -> bool:
    return "*" in name


def family_of(name: str) -> str:
    """`Sweep.add.`, of a call or a pattern of that operator alone. Empty for any other name."""
    operator, dot, _ = name.removeprefix(SWEEP).partition(".")
    fixed = name.startswith(SWEEP) and dot and not is_pattern(operator)
    return f"{SWEEP}{operator}." if fixed else ""


def covering(labels: Mapping[str, Label | None]) -> dict[Label, list[str]]:
    """For each label, a few patterns that match just its names. It takes all names of a family."""
    matches: dict[str, set[str]] = defaultdict(set)
    for name in labels:
        for pattern in _patterns_of(name):
            matches[pattern].add(name)
    pure = {p: names for p, names in matches.items() if len({labels[n] for n in names}) == 1}
    found: dict[Label, list[str]] = defaultdict(list)
    left = {name for name, label in labels.items() if label is not None}
    while left:
        pure = {pattern: names for pattern, names in pure.items() if not names.isdisjoint(left)}
        best = min(pure, key=lambda pattern: (-len(pure[pattern] & left), len(pattern), pattern))
        names = pure[best] & left
        label = labels[min(names)]
        assert label is not None
        found[label].append(best if len(names) > 1 else min(names))
        left -= names
    return found


def _patterns_of(name: str) -> Iterator[str]:
    """With a star for any of its parts. Its number, which names the program, needs those before."""
    family = family_of(name)
    *before, number, values = name.removeprefix(family).split(".")
    yield name
    yield f"{family}{'.'.join(before)}.{number}.*"
    for kept in itertools.product(*((part, "*") for part in (*before, values))):
        parts = [*kept[:-1], "*", kept[-1]]
        yield family + ".".join(part for part, _ in itertools.groupby(parts))
