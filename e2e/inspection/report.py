"""What an inspection found. Its JSON has these very fields (docs/models.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from e2e.files import shown
from e2e.inspection.records import Site
from e2e.results.records import Outcome, Result
from e2e.sketch.records import Origin
from e2e.text import count

FAULTS: Mapping[str, str] = {
    Outcome.MISMATCH: "wrong",
    Outcome.CRASH: "crashes",
    Outcome.TIMEOUT: "times out",
    Outcome.ERROR: "refused",
}
HARNESS_ERROR, UNTRIED = "harness error", "untried"
WORDS: Mapping[str, str] = {**FAULTS, Outcome.INVALID: "not judged", UNTRIED: "not tried"}


@dataclass(frozen=True)
class Ending:
    outcome: str
    """That of a result, `harness error` or `untried`."""
    stage: str | None = None
    error: str = ""
    """In one line."""
    message: str = ""
    wrong_output: bool = False

    @classmethod
    def of(cls, result: Result) -> "Ending":
        error = result.mismatches[0].detail if result.mismatches else result.signature
        wrong_output = any(each.what == "output" for each in result.mismatches)
        return cls(result.outcome, result.stage, error, result.message, wrong_output)

    @property
    def word(self) -> str:
        return WORDS.get(self.outcome, self.outcome)


@dataclass(frozen=True)
class Place:
    module: str
    source: str
    """As in `model.py:12: return x + y`."""
    called_from: str = ""
    """If `source` is in an installed library, the user's own line that led there."""
    operator: str = ""

    @classmethod
    def of(cls, site: Site, operator: str) -> "Place":
        return cls(site.module, _line(site), _line(site.caller) if site.caller else "", operator)

    def __str__(self) -> str:
        return f"{self.operator} in {f'module {self.module}' if self.module else 'the model'}"


@dataclass(frozen=True)
class FailingCall:
    """A distinct call of an operator that did not pass when compiled alone."""

    operator: str
    code: str
    arguments: Sequence[str]
    count: int
    places: Sequence[Place]
    ending: Ending
    case_file: str = ""
    rerun: str = ""


@dataclass(frozen=True)
class Layer:
    place: Place
    error: float | None
    """The largest relative difference from eager; None for a wrong NaN, infinity or shape."""
    wrong: bool


@dataclass(frozen=True)
class Attempt:
    """A run of the whole model with some changes to the backend."""

    changes: Sequence[str]
    ending: Ending


@dataclass(frozen=True)
class Remedy:
    """Changes with which the whole model has been seen to pass."""

    changes: Sequence[str]
    variant: str
    """For pyproject.toml."""
    export: str
    """Python for the user's own export."""
    compile: str
    """A command for their own compiler."""


@dataclass
class Inspection:
    case: str
    backend: str
    toolchain: Mapping[str, str]
    model: Ending
    operator_calls: int = 0
    distinct_calls: int = 0
    findings: Sequence[FailingCall] = ()
    call: int | None = None
    """Of the scenario, from 1, in which the layers were observed."""
    layers: Sequence[Layer] = ()
    first_wrong: Place | None = None
    hidden_by: Place | None = None
    notes: list[str] = field(default_factory=list)
    attempts: Sequence[Attempt] = ()
    remedy: Remedy | None = None

    def counts(self, finding: FailingCall) -> bool:
        """Not if the whole model's run has shown that the compiler gets round it there."""
        if self.model.outcome == Outcome.PASS:
            return finding.ending.wrong_output
        if self.model.outcome == Outcome.MISMATCH:
            return finding.ending.outcome == Outcome.MISMATCH
        return finding.ending.outcome in FAULTS

    @property
    def status(self) -> int:
        if self.model.outcome in FAULTS or any(map(self.counts, self.findings)):
            return 1
        broken = any(each.ending.outcome == HARNESS_ERROR for each in self.findings)
        return 0 if self.model.outcome == Outcome.PASS and self.distinct_calls and not broken else 2

    @property
    def verdict(self) -> str:
        endings = {
            Outcome.PASS.value: "passes",
            Outcome.MISMATCH.value: "gives a wrong answer",
            Outcome.ERROR.value: f"is refused at {self.model.stage}",
            Outcome.CRASH.value: f"crashes at {self.model.stage}",
            Outcome.TIMEOUT.value: f"times out at {self.model.stage}",
        }
        faults = sum(map(self.counts, self.findings))
        distinct = count(self.distinct_calls, "distinct operator call")
        return (
            f"The whole model {endings.get(self.model.outcome, 'has no verdict')}. "
            f"Of {distinct}, {faults or 'none'} {'are' if faults > 1 else 'is'} at fault."
        )


def _line(origin: Origin) -> str:
    return str(replace(origin, file=shown(origin.file).rpartition("-packages/")[2]))
