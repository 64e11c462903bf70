"""The records of a results file. docs/results.md describes each field."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

FORMAT = 1
TIERS = ("smoke", "default", "full")
MAX_SHARDS = 100_000
VALUES, NON_FINITE, TYPE = KINDS = ("values", "non-finite", "type")
"""The values of `Mismatch.kind`."""
LAYER = "layer"
"""The `what` of a value inside a call, beside `output`, `input` and `state`."""
NOUNS = {"output": "", "input": "the argument ", "state": "the module's ", LAYER: "the layer "}
"""What stands before the name of a value of each kind, in a sentence."""
ROUNDING, RANDOMNESS, TIES = "rounding", "randomness", "ties"
UNINITIALISED, NOT_OBSERVED = "uninitialised memory", "not observed"
"""The values of `Unjudged.cause`."""
CAUTION = "caution"
"""The key, in a backend's setup, of a doubt that its runtime has about itself."""


class Outcome(StrEnum):
    PASS = "pass"
    MISMATCH = "mismatch"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INVALID = "invalid"


class Stage(StrEnum):
    EAGER = "eager"
    EXPORT = "export"
    IMPORT = "import"
    LOWER = "lower"
    COMPILE = "compile"
    RUN = "run"
    COMPARE = "compare"


COMPILING = frozenset({Stage.EXPORT, Stage.IMPORT, Stage.LOWER, Stage.COMPILE})
"""The stages that see the program, and not the values that it is called with."""


class Verdict(StrEnum):
    EXPECTED = "expected"
    UNEXPECTED = "unexpected"
    FLAKY = "flaky"


class Cause(NamedTuple):
    """The identity of an outcome: two failures are the same when all three parts agree."""

    outcome: Outcome
    stage: Stage | None
    signature: str

    def __str__(self) -> str:
        if self.outcome is Outcome.PASS:
            return "pass"
        return f"{self.outcome} at {self.stage}: {self.signature}"


@dataclass(frozen=True, slots=True)
class Mismatch:
    """One value that is wrong after one call."""

    call: int
    what: str
    name: str
    detail: str = ""
    kind: str = VALUES
    """`values`; `non-finite`, if NaN or an infinity stands where eager has none; or `type`, if the
    shape or dtype is wrong, or the value is missing or extra."""
    index: Sequence[int] | None = None
    """The first wrong element, or the furthest of a tensor that is wrong as a whole."""
    change: bool = False
    """Whether the value is close to eager's, and what is wrong is how the call changed it."""
    rtol: float | None = None
    """For a tensor that is wrong only as a whole: a tolerance that its furthest element fails."""
    first_kind: str = ""
    """What the first wrong element alone shows, where that is not `kind`."""
    first_only: bool = False
    """Whether `kind` is known of the first wrong element only, so that others may be NaN."""


@dataclass(frozen=True, slots=True)
class Elements:
    """Some elements of a case's values: how many, and roughly which."""

    count: int = 0
    where: str = "0"
    """64 bits in hex. Half tell which 32nds of a tensor have one, and half their flat positions
    modulo 32. A tensor that is wrong throughout sets them all."""

    def __post_init__(self) -> None:
        if not (0 <= self.count < 2**63 and re.fullmatch("[0-9a-f]{1,16}", self.where)):
            raise ValueError("elements have a count, and up to 16 hexadecimal digits for where")

    def __add__(self, other: "Elements") -> "Elements":
        return Elements(self.count + other.count, f"{self.bits | other.bits:x}")

    @property
    def bits(self) -> int:
        return int(self.where, 16)


@dataclass(frozen=True, slots=True)
class Unjudged:
    """Elements of one value that eager cannot call right or wrong, or that were not seen."""

    call: int
    what: str
    name: str
    count: int = 0
    cause: str = ""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Fault:
    """The record of one distinct bug of a compiler, which many cases and backends may meet."""

    name: str
    summary: str
    component: str = ""
    case: str = ""
    """The smallest that shows it."""
    first_bad_release: str = ""
    seen_in: str = ""
    """Without a first bad release, the oldest that it was seen in."""
    link: str = ""
    """The report upstream."""


@dataclass(frozen=True, slots=True)
class Result:
    """How one case ended on one backend."""

    case: str
    backend: str
    outcome: Outcome
    stage: Stage | None = None
    signature: str = ""
    message: str = ""
    verdict: Verdict = Verdict.EXPECTED
    mismatches: Sequence[Mismatch] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    error: float | None = None
    """The largest relative difference from eager, whether or not it passed."""
    help: Sequence[str] = ()
    cached: Sequence[str] = ()
    """What came from the cache: any of `export`, `import` and `compile`."""
    attempts: Sequence[Cause] = ()
    """Every attempt, where they differed. The other fields then describe a failing one."""
    reason: str = ""
    """What the expectations say of this failure."""
    calls: int = 0
    entries: int = 0
    area: str = ""
    tier: str = "default"
    path: str = ""
    """What `e2e run` needs to find the case; empty for the catalogue."""
    source: str = ""
    operator: str = ""
    """The one operator that a generated case is about, such as `aten.add_`."""
    direction: str = ""
    """`forward` or `backward`, where there is an operator."""
    unjudged: Sequence[Unjudged] = ()
    varies: bool = False
    """Whether two attempts gave different wrong values, as when they are read from stray memory."""
    known_fault: Fault | None = None
    """The record that the expectations name for this failure."""
    sensitivity: float | None = None
    """Of a pass: the smallest relative error that would have been seen."""
    wrong: Elements | None = None
    """Of a wrong answer: its wrong elements, over all calls."""
    suspect: Elements | None = None
    """Those, and the ones that are nearly wrong. On another machine any of them may be."""
    family_size: int = 0
    """Of a generated case: how many there are of its operator or module."""
    packed: str = ""
    """How it ended when it was compiled together with other calls, if it was."""
    lowered: Sequence[str] = ()
    """The operators of the torch dialect that were compiled. Of a pack, one call has them all."""
    remarks: Sequence[str] = ()
    """Sentences on what is worth knowing beside the outcome, such as the tokens of a decoder."""
    used: Mapping[str, str] = field(default_factory=dict)
    """The packages and checkpoints of the case itself, each with its version or revision."""
    possible_outcomes: Sequence[Outcome] = ()
    """Those of the expectation that it meets, if that lists several."""

    @property
    def key(self) -> tuple[str, str]:
        return self.case, self.backend

    @property
    def cause(self) -> Cause:
        return Cause(self.outcome, self.stage, self.signature)

    def caution(self, setup: Mapping[str, str]) -> str:
        """Why this failure may not be the toolchain's, if it lies within the runtime's reach."""
        reached = self.stage in (Stage.COMPILE, Stage.RUN, Stage.COMPARE)
        return setup.get(CAUTION, "") if reached else ""

    def rerun(self, options: Sequence[str] = ()) -> str:
        """The shell command that runs this test and no other; `options` are those of its run."""
        path = f"./{self.path}" if self.path.startswith(("-", "@")) else self.path
        words = ["e2e", "run", *([path] if path else []), "--case", self.case]
        words += ["--backend", self.backend, *(["--tier", "full"] if self.tier == "full" else [])]
        return shlex.join([*words, *options])


@dataclass(frozen=True, slots=True)
class HarnessFailure:
    """A harness error, in place of a result. It is stored as the kind `fault`."""

    case: str = ""
    backend: str = ""
    message: str = ""


@dataclass(frozen=True, slots=True)
class Skip:
    """A test that called `pytest.skip`, in place of a result. It is evidence of nothing."""

    case: str
    """Empty if the whole file was skipped, so that its cases are not known."""
    backend: str
    reason: str = ""
    path: str = ""


Record = Result | HarnessFailure | Skip


@dataclass(frozen=True)
class End:
    """The last line of a run that was not cut short."""

    finished: str | None = None
    skipped: int = 0
    """How many of the tests that the first line planned were skipped."""


@dataclass(frozen=True)
class Header:
    """The first line: what ran, and on what."""

    started: str
    toolchain: Mapping[str, str]
    backends: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each backend, the keys of `toolchain` that it loads."""
    tier: str = "default"
    options: Sequence[str] = ()
    """The run options that change outcomes, which a rerun must repeat."""
    expectations: str | None = None
    partial: bool = False
    """Whether something such as `-k` left out cases of the tier. Sharding does not count."""
    shard: Sequence[int] | None = None
    """`[I, N]`."""
    selection: str = ""
    """A digest of the tests chosen before sharding, equal in all shards of a run."""
    planned: int | None = None
    """How many results and harness errors a whole run has; `read_run` takes the skips off."""
    setups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each backend, such things as its flags, target, driver and device."""
    dailies: Sequence[str] = ()
    """The packages of `toolchain` that were meant to be recent daily builds."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields that this release does not know, kept so that rewriting a file loses nothing."""


@dataclass(frozen=True)
class Run:
    """A results file."""

    header: Header
    results: Sequence[Result]
    harness_errors: Sequence[HarnessFailure] = ()
    finished: str | None = None
    complete: bool = True
    """False when the `end` line is absent: the run was cut short."""
    skips: Sequence[Skip] = ()
