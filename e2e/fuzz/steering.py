"""What a hunt has learnt: the pairs of operators that it has tried, and what ends in old news."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from e2e.fuzz.features import loosened

Pattern = frozenset[str]
"""Features that a program may have all of."""

# Even the surest pattern is tried now and then: a new fault may be beside the known one.
_MOST_AVOIDED = 0.97
# One known fault in ten programs is already worth avoiding, as its triage takes long.
_CAUTION = 5


@dataclass(frozen=True)
class Bias:
    """What the generator is to favour, and what to avoid."""

    tried: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """How many programs have passed with each pair of operators."""
    avoided: Mapping[Pattern, float] = field(default_factory=dict)
    """The chance with which a step is taken back if it completes the pattern."""


class Steering:
    def __init__(self) -> None:
        self.tried: Counter[tuple[str, str]] = Counter()
        self._passed: list[frozenset[str]] = []
        self._passes: Counter[Pattern] = Counter()
        self._failures: Counter[Pattern] = Counter()

    def bias(self) -> Bias:
        avoided = {
            pattern: min(_MOST_AVOIDED, _CAUTION * failed / (failed + self._passes[pattern] + 1))
            for pattern, failed in self._failures.items()
        }
        return Bias(dict(self.tried), avoided)

    def passed(self, features: frozenset[str], pairs: Iterable[tuple[str, str]]) -> None:
        self.tried.update(set(pairs))
        self._passed.append(both := features | loosened(features))
        self._passes.update(pattern for pattern in self._failures if pattern <= both)

    def failed(self, pattern: Pattern, *, generalise: bool = True) -> None:
        """`pattern` is all that a reduced program has. Passes will show if it is too wide."""
        for each in {pattern, loosened(pattern)} if generalise else {pattern}:
            if each not in self._failures:
                self._passes[each] = sum(each <= features for features in self._passed)
            self._failures[each] += 1
