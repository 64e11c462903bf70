"""Trying the known ways round a failure, until the whole model passes with as few as can be."""

import functools
import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from e2e.backend import flags
from e2e.backend.discovery import BackendRef
from e2e.inspection.report import Attempt, Ending
from e2e.results.records import Outcome

ATTENTION = (
    "aten.scaled_dot_product_attention",
    "aten._scaled_dot_product_attention_math",
    "aten._scaled_dot_product_flash_attention_for_cpu",
)
_OTHER_TABLE = {"turbine": "torch-mlir", "torch-mlir": "none", "none": "torch-mlir"}


@dataclass(frozen=True, order=True)
class Change:
    kind: str
    """`decompose`, `attention`, `table`, `weights`, `without` or `flag`."""
    value: str = ""

    def __str__(self) -> str:
        return {
            "decompose": f"decomposing {self.value}",
            "attention": "math attention",
            "table": f"decompositions = {self.value}",
            "weights": "external weights",
            "without": f"without {self.value}",
        }.get(self.kind, self.value)


Changes = frozenset[Change]


@dataclass(frozen=True)
class Seen:
    """How the whole model ended, and what its failure suggests."""

    ending: Ending
    operators: Collection[str] = ()
    """Those that it names, and that can be decomposed."""
    limits: Collection[str] = ()
    """Flags that raise a limit that it names."""


def changed(backend: BackendRef, changes: Collection[Change]) -> BackendRef:
    values = {kind: sorted(c.value for c in changes if c.kind == kind) for kind in _KINDS}
    choices = enumerate(flags.choices(backend))
    kept = flags.keeping(backend, [n for n, each in choices if each not in values["without"]])
    settings, raised = dict(kept.settings), {flag.partition("=")[0] for flag in values["flag"]}
    operators = [*settings.get("decompose", "").split(), *values["decompose"]]
    operators += ATTENTION * len(values["attention"])
    settings |= {"decompose": " ".join(sorted(set(operators)))} if operators else {}
    settings |= {"decompositions": values["table"][0]} if values["table"] else {}
    settings |= {"weights": "external"} if values["weights"] else {}
    own = [flag for flag in kept.flags if flag.partition("=")[0] not in raised]
    return replace(kept, flags=(*own, *values["flag"]), settings=tuple(settings.items()))


_KINDS = ("decompose", "attention", "table", "weights", "without", "flag")


@dataclass
class Search:
    backend: BackendRef
    table: str
    """The backend's own; empty if it cannot be given other decompositions."""
    has_attention: bool
    run: Callable[[Sequence[BackendRef]], list[Seen]]
    """Side by side."""
    deadline: float
    takes_weights: bool = False
    """Whether it can be told to keep them out of the IR."""
    attempts: list[Attempt] = field(default_factory=list)
    out_of_time: bool = False
    _seen: dict[Changes, Seen] = field(default_factory=dict)

    def find(self, first: Seen, suspects: Iterable[str]) -> Changes | None:
        """`suspects` are the operators that fail alone."""
        changes, seen, needed = Changes(), first, set[Change]()
        self._seen[changes] = first
        extra = {Change("decompose", operator) for operator in suspects if self.table}
        guesses = self._guesses()
        while seen.ending.outcome != Outcome.PASS:
            named = {Change("decompose", operator) for operator in seen.operators if self.table}
            limits = {Change("flag", flag) for flag in seen.limits}
            if not (new := (named | limits | extra) - changes):
                if not guesses:
                    return None
                new = guesses.pop(0)
                needed.clear()  # What it changes may do away with an earlier obstacle.
            elif len(named) == 1:
                needed |= named - changes
            names = {limit.value.partition("=")[0] for limit in limits}
            changes = Changes(c for c in changes if c.value.partition("=")[0] not in names) | new
            changes |= limits
            if self._is_late():
                return None
            (seen,) = self._try([changes])
        return self._fewest(changes, needed)

    def _guesses(self) -> list[set[Change]]:
        """For a failure that names no way round. The least drastic comes first."""
        weights = {Change("weights")} if self.takes_weights else set()
        attention = {Change("attention")} if self.table and self.has_attention else set()
        without = {Change("without", each) for each in flags.choices(self.backend)}
        table = {Change("table", _OTHER_TABLE[self.table])} if self.table in _OTHER_TABLE else set()
        return [guess for guess in (weights, attention, without, table) if guess]

    def _fewest(self, changes: Changes, needed: Collection[Change]) -> Changes:
        doubtful = [] if self._is_late() else sorted(changes - set(needed))
        self._try([changes - {each} for each in doubtful])
        spare = [each for each in doubtful if self._passes(changes - {each})]
        if len(spare) > 1 and not self._is_late() and self._passes(changes - set(spare)):
            return changes - set(spare)
        for each in spare:
            rest = changes - {each}
            if (rest in self._seen or not self._is_late()) and self._passes(rest):
                changes = rest
        return changes

    def _passes(self, changes: Changes) -> bool:
        return self._try([changes])[0].ending.outcome == Outcome.PASS

    def _try(self, sets: Sequence[Changes]) -> list[Seen]:
        new = [changes for changes in sets if changes not in self._seen]
        backends = list(map(functools.partial(changed, self.backend), new))
        for changes, seen in zip(new, self.run(backends), strict=True):
            self._seen[changes] = seen
            self.attempts.append(Attempt(list(map(str, sorted(changes))), seen.ending))
        return [self._seen[changes] for changes in sets]

    def _is_late(self) -> bool:
        self.out_of_time = time.monotonic() > self.deadline
        return self.out_of_time


def variant_of(backend: BackendRef) -> str:
    """For pyproject.toml."""
    settings: dict[str, object] = dict(backend.settings)
    if "decompose" in settings:
        settings["decompose"] = str(settings["decompose"]).split()
    keys = {"base": backend.base, **settings, **({"flags": backend.flags} if backend.flags else {})}
    name = re.sub(r"\W", "-", backend.name)
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return "\n".join([f"[tool.e2e.backends.{name}-works]", *lines])
