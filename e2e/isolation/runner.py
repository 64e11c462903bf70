"""One case on one backend, in this process: from the eager run to a result."""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workarounds
from e2e.backend.interface import Backend, Executable, Program, declined_workarounds
from e2e.backend.pipeline import Pipeline
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Cache, Stages
from e2e.errors import HarnessError, InvalidCase
from e2e.isolation import diagnostics, locations, remarks, wording
from e2e.isolation.inside import Inside
from e2e.isolation.replay import Replay, Uncompiled
from e2e.isolation.skipping import skip_if_marked, skip_reason
from e2e.isolation.stage_file import Position
from e2e.isolation.unlowered import first_unlowered
from e2e.judge.checks import check_eager
from e2e.judge.compare import Judgement, judge
from e2e.judge.reruns import Reruns
from e2e.libraries import is_ours
from e2e.program.layers import Layers
from e2e.program.plan import Plan, plan
from e2e.program.workarounds.state_as_buffers import STAND_IN
from e2e.reference.calls import Trace
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.instance import free_instances
from e2e.reference.trace import record
from e2e.reference.values import Place, identical
from e2e.results.records import ROUNDING, VALUES, Mismatch, Outcome, Result, Stage
from e2e.results.same_failure import BEHIND_OPERAND, names_only_an_operand
from e2e.torch_internals import dynamo, source_lines

# Raised by a line of the harness or of a driver, these mean a bug there, not a refusal.
_BUGS = (AttributeError, ImportError, LookupError, NameError, StopIteration, TypeError, OSError)
# So many modules shrink one layer's error of rtol to about this share of it at the results.
_DEEP_MODULES, _DILUTED_DRIFT = 100, 1 / 25
_RARE = 1 / 1000
_FOR_BACKWARD = (
    "a call runs backward(); as the `step` of a `training_case`, with its `optimizers`, it is "
    "traced for the compiler"
)

_Values = Mapping[tuple[int, Place], Any]
"""By the index of the call."""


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
    kind: Callable[..., "CaseRun"] | None = None,
) -> Result:
    """The result, without the backend's name. `log` gives what has been printed so far."""
    skip_if_marked(case.name, case.definition)
    workarounds = Workarounds([*case.without, *declined_workarounds(backend)])
    stages = Stages(workarounds, cache, backend, case.name)

    def entered() -> None:
        seconds = progress.seconds()
        tell(Position(progress.stage, workarounds.used, stages.reused, seconds, run.verdict))

    progress = StageLog(entered)
    run = (kind or CaseRun)(case, backend, stages, progress, folder, static_shapes, log)
    result = run.result(recorder)
    seconds = progress.seconds()
    if result.outcome is Outcome.PASS:
        stages.keep()
    result = replace(result, lowered=sorted(progress.lowered))
    return replace(result, help=workarounds.used, cached=stages.reused, seconds=seconds)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """For as long as a backend has the program, since some compile at the first call."""
    with dynamo.without_limit(), source_lines.chosen_by(locations.programs_frames):
        yield


def needs_layers(case: Case, trace: Trace, found: Judgement) -> bool:
    """Whether a layer's fault could drown in the rounding at the results, or needs its name."""
    if case.tolerance or case.program:
        return False
    if found.void not in (None, ROUNDING) or any(m.kind == "type" for m in found.mismatches):
        return False
    deep = len(trace.calls[0].mode.training) >= _DEEP_MODULES
    diluted = deep and found.drift > _DILUTED_DRIFT and not found.mismatches
    return found.void == ROUNDING or bool(trace.halves) or diluted


def _rarely_wrong(trace: Trace, found: Judgement, replay: Replay) -> _Values:
    """The wrong tensors, if so few elements are that a ReLU or a maximum may have tipped over."""
    plain = all(m.kind == VALUES and m.rtol is None for m in found.mismatches)
    if not plain or any(call.random for call in trace.calls):
        return {}
    places = ((m.call - 1, (m.what, m.name)) for m in found.mismatches)
    values = {(n, place): replay.actual[n][place] for n, place in places}
    elements = sum(value.numel() for value in values.values() if isinstance(value, Tensor))
    return values if found.wrong.count <= _RARE * elements else {}


def _driver_files(backend: Backend) -> set[Path]:
    """The source files of a backend's own classes, as opposed to those of its compiler."""
    parts = [backend.front, backend.runtime] if isinstance(backend, Pipeline) else [backend]
    return {Path(inspect.getsourcefile(type(part)) or "") for part in parts}


def _is_missing(mismatch: Mismatch, replay: Replay) -> bool:
    place, number = (mismatch.what, mismatch.name), mismatch.call - 1
    return place in replay.expected[number] and place not in replay.actual[number]


class CaseRun:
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
        self._entries: list[str] = []
        """The entry of each call."""
        self.verdict: Result | None = None
        """On the program itself, while its layers are judged. It stands if that cannot be done."""

    def result(self, recorder: Callable[[Case], Trace]) -> Result:
        case, progress, workarounds = self._case, self._progress, self._stages.workarounds
        progress.enter(Stage.EAGER)
        # The backend may decline the dropout masks too, which changes what eager draws.
        recorded = replace(case, without=list(workarounds.declined))
        try:
            trace = recorder(recorded)
            check_eager(case, trace.calls)
        except InvalidCase as error:
            return self._invalid(Stage.EAGER, str(error))
        except BaseException as error:  # Those of `sys.exit` and `pytest.fail` are no `Exception`.
            if (
                isinstance(error, KeyboardInterrupt | HarnessError)
                or skip_reason(error) is not None
            ):
                raise
            cause = f"eager raises {diagnostics.of_exception(error, '')}"
            return self._invalid(Stage.EAGER, cause, diagnostics.users_traceback(error))

        self._base = replace(self._base, calls=len(trace.calls), used=trace.used)
        free_instances(trace)
        replay, refusal = Replay(), None
        try:
            self._compile_and_call(recorded, trace, replay)
        except InvalidCase as error:
            return self._invalid(progress.stage, str(error))
        except HarnessError:
            raise
        except Exception as error:
            refusal = self.refusal(error)
            if refusal.stage is Stage.EXPORT and trace.runs_backward:
                refusal = replace(refusal, message=f"{refusal.message}\n  {_FOR_BACKWARD}")
        if refusal and not replay.actual:
            return refusal
        return self.judged(recorded, trace, replay, refusal)

    def judged(
        self, recorded: Case, trace: Trace, replay: Replay, refusal: Result | None = None
    ) -> Result:
        """The result of the calls that were made before any `refusal`."""
        case = self._case
        said = [*self._base.remarks, *remarks.of_tokens(trace, replay)]
        self._base = replace(self._base, calls=len(trace.calls), remarks=said)
        self._progress.enter(Stage.COMPARE)
        free_instances(trace)
        reruns = Reruns(recorded, trace)
        found = judge(case, trace, reruns, replay.expected, replay.actual)
        found.mismatches = sorted([*found.mismatches, *replay.overwritten], key=lambda m: m.call)
        self._base = replace(self._base, unjudged=found.unjudged)
        # A wrong answer stands, even if a later call was refused, or other values are in doubt.
        if found.mismatches and (invalid := self._unfaithful(recorded, trace, reruns)):
            return invalid
        if refusal:
            return self._mismatch(found, refusal) if found.mismatches else refusal
        self.verdict = self._verdict_of(found)
        if not needs_layers(case, trace, found):
            return self.verdict
        rare = {} if case.check or replay.overwritten else _rarely_wrong(trace, found, replay)
        del reruns, replay
        return self._by_layer(recorded, trace, found, self.verdict, rare)

    def _compile_and_call(self, recorded: Case, trace: Trace, replay: Replay) -> None:
        self._progress.enter(Stage.EXPORT)
        planned = plan(recorded, trace, self._stages.workarounds, self._static_shapes)
        self._base = replace(self._base, entries=len(planned.entries))
        self._entries = [entry.name for entry, _ in planned.steps]
        self._base = replace(self._base, remarks=[*remarks.of_sizes(trace, self._entries)])
        with compiling():
            replay.run(planned, self._compile(planned, self._folder), self._progress)

    def _compile(self, planned: Plan, folder: Path) -> Executable:
        self._progress.enter(Stage.COMPILE)
        folder.mkdir(exist_ok=True)
        return self._backend.compile(Program._of(planned, folder, self._progress, self._stages))

    def _verdict_of(self, found: Judgement) -> Result:
        if found.mismatches:
            return self._mismatch(found, None)
        if found.void:
            cause, lines = wording.of_void(found.void, found.unjudged)
            return self._invalid(Stage.COMPARE, cause, "\n".join(lines))
        headline, lines = wording.of_unjudged(found.unjudged)
        message = diagnostics.message(headline, "\n".join(lines)) if found.unjudged else ""
        sensitivity = None if self._case.check_only else found.sensitivity
        return replace(self._base, error=found.error, sensitivity=sensitivity, message=message)

    def _layers(self, recorded: Case, trace: Trace, least_calls: int = 0) -> Inside:
        calls = max(max(map(self._entries.index, self._entries)) + 2, least_calls)
        declined = list(self._stages.workarounds.declined)

        def planned() -> Plan:
            return plan(recorded, trace, Workarounds(declined), self._static_shapes)

        return Inside(recorded, trace, planned, Layers, calls)

    def _compile_layers(self, planned: Plan) -> Executable:
        return self._compile(planned, self._folder / "layers")

    def _by_layer(
        self, recorded: Case, trace: Trace, found: Judgement, verdict: Result, rare: _Values
    ) -> Result:
        """The verdict once each layer has been judged too, in the first calls of each entry."""
        wrong = [*(m.call for m in found.mismatches[:1]), *(n + 1 for n, _ in rare)]
        inside = self._layers(recorded, trace, max(wrong, default=0))
        self._progress.enter(Stage.COMPARE)
        try:
            with compiling():
                seen = inside.observe(self._compile_layers, self._progress)
        except HarnessError:
            raise
        except Exception as error:
            return diagnostics.without_layers(verdict, diagnostics.of_exception(error, self._log()))
        if seen is None:
            return verdict
        layers = seen.judgement
        again = seen.replay.actual
        repeated = rare and all(identical(v, again[n].get(place)) for (n, place), v in rare.items())
        if repeated and not (layers.mismatches or layers.void):
            found = replace(found, mismatches=[])  # Each step that led to those values is right.
        if found.mismatches:
            lines = wording.of_layers(layers.mismatches)
            return replace(verdict, message="\n  ".join([verdict.message, *lines]))
        if layers.mismatches:
            first = self._mismatch(replace(layers, mismatches=layers.mismatches[:1]), None)
            lines = wording.of_layers(layers.mismatches)
            return replace(first, message="\n  ".join([first.message, *lines]))
        if found.void and layers.void:
            return verdict
        return self._verdict_of(replace(found, void=None, sensitivity=layers.sensitivity))

    def refusal(self, error: Exception) -> Result:
        stage = self._progress.stage
        if bug := error if stage is Stage.COMPARE else self._our_bug(error):
            raise HarnessError(f"in the {stage} stage: {type(bug).__name__}: {bug}") from error
        details = "".join(traceback.format_exception(error))
        (self._folder / "traceback.txt").write_text(details, "utf-8", "replace")
        log = self._log()
        signature = diagnostics.of_exception(error, log)
        place = locations.source_line(f"{error}\n{log}")
        if names_only_an_operand(signature) and (left := first_unlowered(self._failed_ir(error))):
            signature = f"failed to legalize operation '{left.operator}'{BEHIND_OPERAND}"
            place = f"{left.operator} was not lowered\n{locations.source_line(left.line)}"
        # An exception that has no diagnostic may say no more than that there is one.
        vague = diagnostics.of_exception(error, "") != signature and "\n" not in str(error).strip()
        text = diagnostics.excerpt(place, "" if vague else f"{type(error).__name__}: {error}", log)
        headline = f"refused at {stage}: {signature.removesuffix(BEHIND_OPERAND)}"
        headline, text = (STAND_IN.sub("<state that is no buffer>", t) for t in (headline, text))
        return self._failure(Outcome.ERROR, stage, signature, headline, text)

    def _our_bug(self, error: Exception) -> BaseException | None:
        """A tool may have wrapped what a patch of ours raised in an exception of its own."""
        raiser = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        ours = raiser in _driver_files(self._backend) or is_ours(raiser)
        if ours and isinstance(error, _BUGS):
            return error
        return next((e for e in diagnostics.causes(error) if isinstance(e, HarnessError)), None)

    def _failed_ir(self, error: Exception) -> str:
        """What the failed pass left, if the backend can tell."""
        try:
            ir = str(vars(error)["failed_ir"]())
        except Exception:
            return ""
        (self._folder / "after-failure.txt").write_text(ir, "utf-8", "replace")
        return ir

    def _unfaithful(self, recorded: Case, trace: Trace, reruns: Reruns) -> Result | None:
        """Before blaming a compiler, see that PyTorch itself gets the prepared program right."""
        if self._case.without:
            return None  # The obstacle that such a case records may well stop PyTorch too.
        replay = Replay()
        try:
            planned = plan(recorded, trace, Workarounds(recorded.without), self._static_shapes)
            with uncompiled(), ControlFlow():
                replay.run(planned, Uncompiled(planned), StageLog())
        except Exception:
            return None
        found = judge(self._case, trace, reruns, replay.expected, replay.actual)
        wrong = [m for m in found.mismatches if not _is_missing(m, replay)]
        if not wrong:
            return None
        cause, text = wording.of_unrepeatable(wrong, trace.draws_on_host)
        return replace(self._invalid(Stage.COMPARE, cause, text), unjudged=())

    def _mismatch(self, found: Judgement, refusal: Result | None) -> Result:
        headline, lines = wording.of_mismatches(found.mismatches, self._base.calls)
        if found.unjudged:
            lines.append(wording.of_unjudged(found.unjudged)[0])
        if refusal:
            lines.append(f"a later call failed: {refusal.signature}")
        signature, text = wording.places(found.mismatches), "\n".join(lines)
        result = self._failure(Outcome.MISMATCH, Stage.COMPARE, signature, headline, text)
        result = replace(result, wrong=found.wrong, suspect=found.suspect)
        return replace(result, mismatches=found.mismatches, error=found.error)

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
