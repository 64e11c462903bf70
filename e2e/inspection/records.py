"""What a worker tells of a model's operators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from e2e.sketch.records import Origin

Key = tuple[str, str, int, str, int]
"""Names an operation both in eager and under export: its module, file, line and operator, and how
many such have come before it in the call."""


@dataclass(frozen=True)
class Site(Origin):
    """Where an operator is called."""

    module: str = ""
    """The path of the innermost module, as in `layers.3.attn`; empty for the model itself."""
    caller: Origin | None = None
    """If the line is an installed library's, the user's own line that led to it."""


@dataclass
class DistinctCall:
    """Calls of an operator with the same dtypes, shapes and options."""

    operator: str
    code: str
    arguments: Sequence[str]
    """As in `a: f32[2,3]`."""
    file: Path | None = None
    """A case of the file's name that makes the first such call. None if none can be written."""
    sites: dict[Site, int] = field(default_factory=dict)
    """With the number of calls at each."""


@dataclass(frozen=True)
class Operation:
    """One call of an operator, in the order of the program."""

    key: Key
    operator: str
    site: Site
    last_use: int
    """The position of the last operation that reads its value; beyond all if the call keeps it."""


@dataclass(frozen=True)
class Survey:
    distinct_calls: Sequence[DistinctCall]
    operations: Sequence[Sequence[Operation]]
    """For each call of the scenario."""


@dataclass(frozen=True)
class ObservedValues:
    """A compiled run of the whole model, which also returned the values of some operations."""

    errors: Mapping[Key, float]
    """The largest relative difference from eager."""
    wrong: frozenset[Key]
    persists: bool
    """Whether the model's own results, arguments or state were wrong."""
