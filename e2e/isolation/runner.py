"""One case on one backend, in this process: from the eager run to a result."""

import functools
import inspect
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workarounds
from e2e.backend.interface import Backend, Program, declined_workarounds
from e2e.backend.stage_log import StageLog
from e2e.backend.versions import compiler_packages
from e2e.cache.stages import Cache, Stages
from e2e.errors import HarnessError, InvalidCase
from e2e.isolation import diagnostics
from e2e.isolation.logbook import Position
from e2e.isolation.replay import Uncompiled, failed_check, replay
from e2e.judge.compare import MISSING, Comparison
from e2e.program.plan import plan
from e2e.reference.trace import Trace, record, record_in_float64
from e2e.results.records import Mismatch, Outcome, Result, Stage

_NOUNS = {"output": "output", "input": "argument", "state": "state"}
_SHOWN = 8
# Raised by a line of the harness or of a driver, these mean a bug there, not a refusal.
_BUGS = (AttributeError, ImportError, LookupError, NameError, StopIteration, TypeError, OSError)


def run_case(
    case: Case,
    backend: Backend,
    folder: Path,
    *,
    tell: Callable[[Position], None] = lambda _: None,
    static_shapes: bool = False,
    log: Callable[[], str] = str,
    cache: Cache | None = None,
    recorder: Callable[[Case], Trace] = record,
) -> Result:
    """The result, without the backend's name. `log` gives what has been printed so far."""
    workarounds = Workarounds([*case.without, *declined_workarounds(backend)])
    stages = Stages(workarounds, cache, compiler_packages(backend))

    def entered() -> None:
        tell(Position(progress.stage, workarounds.used, stages.reused, progress.seconds()))

    progress = StageLog(entered)
    result = _Run(case, backend, stages, progress, folder, static_shapes, log).result(recorder)
    seconds = progress.seconds()
    if result.outcome is Outcome.PASS:
        stages.keep()
    return replace(result, help=workarounds.used, cached=stages.reused, seconds=seconds)


class _Run:
    def __init__(
        self,
        case: Case,
        backend: Backend,
        stages: Stages,
        progress: StageLog,
        folder: Path,
        static_shapes: bool,
        log: Callable[[], str],
    ) -> None:
        self._case = case
        self._backend = backend
        self._stages = stages
        self._progress = progress
        self._folder = folder
        self._static_shapes = static_shapes
        self._log = log
        self._base = Result(case.name, "", Outcome.PASS)

    def result(self, recorder: Callable[[Case], Trace]) -> Result:
        case, progress = self._case, self._progress
        progress.enter(Stage.EAGER)
        try:
            trace = recorder(replace(case, without=list(self._stages.workarounds.declined)))
            if failure := failed_check(case, trace.calls, [c.after.output for c in trace.calls]):
                raise InvalidCase(f"on eager, {failure}")
        except InvalidCase as error:
            return self._invalid(Stage.EAGER, str(error))
        except (Exception, SystemExit) as error:
            cause = f"eager raises {diagnostics.of_exception(error, '')}"
            return self._invalid(Stage.EAGER, cause, diagnostics.users_traceback(error))

        if case.statistical and any(call.random for call in trace.calls):
            case = self._case = replace(case, tolerance=case.statistical)
        self._base = replace(self._base, calls=len(trace.calls))
        precise = functools.cache(lambda: record_in_float64(case, trace))
        comparison = Comparison(case, precise)
        refusal = None
        try:
            progress.enter(Stage.EXPORT)
            planned = plan(case, trace, self._stages.workarounds, self._static_shapes)
            self._base = replace(self._base, entries=len(planned.entries))
            progress.enter(Stage.COMPILE)
            program = Program._of(planned, self._folder, progress, self._stages)
            executable = self._backend.compile(program)
            replay(case, planned, executable, comparison, progress)
        except InvalidCase as error:
            return self._invalid(progress.stage, str(error))
        except Exception as error:
            refusal = self._refusal(error)
        # A wrong answer stands, even if a later call was refused.
        if comparison.mismatches:
            progress.enter(Stage.COMPARE)
            return self._unfaithful(trace, Comparison(case, precise)) or self._mismatch(
                comparison, refusal
            )
        if refusal:
            return refusal
        if comparison.unjudged:
            places = _places(comparison.unjudged)
            cause = f"eager's own rounding is too large to judge by: {places}"
            return self._invalid(Stage.COMPARE, cause, "Its float64 run differs as much.")
        if not comparison.compared:
            return self._invalid(Stage.COMPARE, "there is no output, argument or state to compare")
        return replace(self._base, error=comparison.error)

    def _refusal(self, error: Exception) -> Result:
        stage = self._progress.stage
        raiser = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        driver = Path(inspect.getsourcefile(type(self._backend)) or "")
        ours = raiser == driver or diagnostics.is_ours(raiser)
        if stage is Stage.COMPARE or (ours and isinstance(error, _BUGS)):
            raise HarnessError(f"in the {stage} stage: {type(error).__name__}: {error}") from error
        details = "".join(traceback.format_exception(error))
        (self._folder / "traceback.txt").write_text(details, "utf-8", "replace")
        log = self._log()
        signature = diagnostics.of_exception(error, log)
        text = diagnostics.excerpt(f"{type(error).__name__}: {error}", log)
        return self._failure(Outcome.ERROR, stage, signature, f"refused at {stage}", text)

    def _unfaithful(self, trace: Trace, comparison: Comparison) -> Result | None:
        """Before blaming a compiler, see that PyTorch itself gets the prepared program right."""
        if self._case.without:
            return None  # The obstacle that such a case records may well stop PyTorch too.
        workarounds = Workarounds(self._stages.workarounds.declined)
        try:
            planned = plan(self._case, trace, workarounds, self._static_shapes)
            replay(self._case, planned, Uncompiled(planned), comparison, StageLog())
        except Exception:
            return None
        wrong = [m for m in comparison.mismatches if not m.detail.endswith(MISSING)]
        if not wrong:
            return None
        return self._invalid(
            Stage.COMPARE,
            f"PyTorch itself does not repeat eager's values: {_places(wrong)}",
            "The program draws random numbers, depends on something outside the module, "
            f"or is changed by the help it gets.\n{wrong[0].detail}",
        )

    def _mismatch(self, comparison: Comparison, refusal: Result | None) -> Result:
        mismatches = comparison.mismatches
        first = [m for m in mismatches if m.call == mismatches[0].call]
        wrong = [noun for what, noun in _NOUNS.items() if any(m.what == what for m in first)]
        right = [n if n == "state" else f"{n}s" for n in _NOUNS.values() if n not in wrong]
        lines = [m.detail for m in first[:_SHOWN]]
        if len(first) > _SHOWN:
            lines.append(f"and {len(first) - _SHOWN} more")
        if right:
            lines.append(f"{' and '.join(right)} {'matches' if right == ['state'] else 'match'}")
        if later := sorted({m.call for m in mismatches} - {first[0].call}):
            lines.append(f"also wrong after call {', '.join(map(str, later))}")
        if refusal:
            lines.append(f"a later call failed: {refusal.signature}")
        headline = f"wrong {' and '.join(wrong)} after call {first[0].call} of {self._base.calls}"
        result = self._failure(
            Outcome.MISMATCH, Stage.COMPARE, _places(mismatches), headline, "\n".join(lines)
        )
        return replace(result, mismatches=mismatches, error=comparison.error)

    def _invalid(self, stage: Stage, cause: str, text: str = "") -> Result:
        signature = diagnostics.normalise(cause)
        return self._failure(Outcome.INVALID, stage, signature, f"invalid case: {cause}", text)

    def _failure(
        self, outcome: Outcome, stage: Stage, signature: str, headline: str, text: str
    ) -> Result:
        message = diagnostics.message(headline, text)
        return replace(
            self._base, outcome=outcome, stage=stage, signature=signature, message=message
        )


def _places(mismatches: Sequence[Mismatch]) -> str:
    places = {(list(_NOUNS).index(m.what), f"{m.what} {m.name}") for m in mismatches}
    return "; ".join(place for _, place in sorted(places))
