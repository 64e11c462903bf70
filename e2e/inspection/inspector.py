"""The steps of an inspection: the whole model, each operator alone, and the values inside."""

import functools
import math
from collections.abc import Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from e2e.backend.discovery import BackendRef
from e2e.errors import HarnessError, UserError
from e2e.inspection.locating import layer_ends, locate
from e2e.inspection.records import DistinctCall, Key, ObservedValues, Operation, Survey
from e2e.inspection.remedies import Search, Seen, changed, variant_of
from e2e.inspection.report import (
    FAULTS,
    HARNESS_ERROR,
    UNTRIED,
    Ending,
    FailingCall,
    Inspection,
    Layer,
    Place,
    Remedy,
)
from e2e.isolation.listing import CaseInfo
from e2e.isolation.pool import Pool
from e2e.isolation.supervisor import Supervisor
from e2e.ownership import keep
from e2e.progress import Status
from e2e.results.records import LAYER, Outcome, Result, Stage
from e2e.scratch import scratch_folder
from e2e.sketch.trials import case_info
from e2e.text import count

CASES, MODEL = "cases", "model"
"""The folders for the failing operators, and for the IR of a failing model."""
_WORKER = "e2e.inspection.worker"


class _Unobservable(Exception):
    pass


@dataclass
class Inspector:
    pool: Pool[Supervisor]
    info: CaseInfo
    backend: BackendRef
    folder: Path
    """For what is kept."""
    scratch: Path
    status: Status
    deadline: float
    """After which no further way round is tried."""
    _whole_is: str = ""
    _suspects: set[str] = field(default_factory=set)
    """The operators of the calls that fail alone."""
    _first: Seen | None = None
    _has_attention: bool = False

    def run(self) -> Inspection:
        report = self._examine()
        if report.model.outcome in FAULTS and self._first:
            self._look_for_a_way_round(report, self._first)
        return report

    def _look_for_a_way_round(self, report: Inspection, first: Seen) -> None:
        helped: dict[BackendRef, Sequence[str]] = {}

        def attempt(backend: BackendRef, supervisor: Supervisor) -> Seen:
            try:
                result = supervisor.run(self.info, backend, fresh=True)
            except HarnessError as error:
                return Seen(_harness_error(error))
            helped[backend] = result.help
            return _seen(supervisor, backend, result)

        def run(backends: Sequence[BackendRef]) -> list[Seen]:
            jobs = [self.pool.submit(functools.partial(attempt, each)) for each in backends]
            self._await(f"trying ways round, after {count(len(search.attempts), 'attempt')}", jobs)
            return [job.result() for job in jobs]

        table = self.pool.submit(lambda s: _advice(s, "table", self.backend)).result()
        weights = self.pool.submit(lambda s: _advice(s, "takes_weights", self.backend)).result()
        search = Search(self.backend, table, self._has_attention, run, self.deadline, weights)
        changes, report.attempts = search.find(first, self._suspects), search.attempts
        if search.out_of_time:
            more = "Fewer changes may do" if changes else "More could be tried"
            report.notes.append(f"{more}: the time ran out, which --minutes sets.")
        if changes:
            works = changed(self.backend, changes)
            lines = self.pool.submit(lambda s: _advice(s, "lines", works, helped[works])).result()
            report.remedy = Remedy(list(map(str, sorted(changes))), variant_of(works), *lines)

    def _examine(self) -> Inspection:
        toolchain = self.pool.submit(lambda s: s.describe(self.backend)).result().toolchain
        surveying = self.pool.submit(lambda s: self._call(s, "survey:survey", self.scratch))
        whole = self.pool.submit(self._whole)
        self._await("listing the operators", [surveying])
        survey = surveying.result()
        calls = survey.distinct_calls if isinstance(survey, Survey) else ()
        alone = [self.pool.submit(functools.partial(self._alone, call)) for call in calls]
        self._await("compiling each operator", [whole, *alone])

        model, result = whole.result()
        report = Inspection(self.info.name, self.backend.name, toolchain, model)
        if not isinstance(survey, Survey):
            report.notes.append(f"The operators could not be listed: {survey}")
            return report
        self._has_attention = any("scaled_dot_product" in call.operator for call in calls)
        report.distinct_calls = len(calls)
        report.operator_calls = sum(sum(call.sites.values()) for call in calls)
        report.findings = [finding for each in alone if (finding := each.result())]
        if result and result.outcome in (Outcome.PASS, Outcome.MISMATCH):
            report.call = result.mismatches[0].call if result.mismatches else result.calls
            wrong = any(mismatch.what != LAYER for mismatch in result.mismatches)
            self._look_inside(report, survey.operations[report.call - 1], wrong)
        return report

    def _whole(self, supervisor: Supervisor) -> tuple[Ending, Result | None]:
        def waiting(stage: Stage, seconds: float) -> None:
            self._whole_is = f"; the whole model is at {stage} after {seconds:.0f} s"

        try:
            result = supervisor.run(self.info, self.backend, waiting=waiting)
        except HarnessError as error:
            return _harness_error(error), None
        finally:
            self._whole_is = ""
        if result.outcome is not Outcome.PASS:
            supervisor.keep_artifacts(self.folder / MODEL)
            self._first = _seen(supervisor, self.backend, result)
        return Ending.of(result), result

    def _alone(self, call: DistinctCall, supervisor: Supervisor) -> FailingCall | None:
        places = [Place.of(site, call.operator) for site in call.sites]
        about = call.operator, call.code, call.arguments, sum(call.sites.values()), places
        if call.file is None:
            return FailingCall(*about, Ending(UNTRIED, error=call.code))
        info = case_info(call.file.stem, call.file, self.info.timeout_seconds)
        try:
            ending = Ending.of(supervisor.run(info, self.backend))
        except HarnessError as error:
            ending = _harness_error(error)
        if ending.outcome == Outcome.PASS:
            call.file.with_suffix(".pt").unlink(missing_ok=True)
            return None
        if ending.outcome in FAULTS:
            # If the failure names no operator, it is one of the few that this call is exported as.
            named = _advice(supervisor, "decomposable", ending.error)
            exported = "" if named else _artifacts(supervisor, "*.export.txt")
            self._suspects.update(named or _advice(supervisor, "decomposable", exported))
        files = list(self.scratch.glob(f"{info.name}.*"))
        cases = keep(files, self.scratch, self.folder / CASES)
        for file in files:
            file.unlink()
        kept = str(cases / call.file.name)
        rerun = Result(info.name, self.backend.name, Outcome.PASS, path=kept).rerun()
        message = ending.message.replace(str(call.file), kept)
        return FailingCall(*about, replace(ending, message=message), kept, rerun)

    def _look_inside(
        self, report: Inspection, operations: Sequence[Operation], wrong: bool
    ) -> None:
        """`wrong` is whether the model's own results, arguments or state are."""
        if not operations:
            return
        ends = [operations[position] for position in layer_ends(operations)]
        layers = None
        try:
            layers = self._observe("observing the layers", report, [end.key for end in ends])
        except _Unobservable as error:
            report.notes.append(f"The layers could not be observed: {error}")
        else:
            report.layers = [_layer(end, layers) for end in ends if end.key in layers.errors]
            if layers.persists != wrong:
                change = "the fault goes away" if wrong else "the model goes wrong"
                report.notes.append(f"With all layers observed, {change}.")
        if not wrong or any(each.ending.wrong_output for each in report.findings):
            return
        try:
            observe = functools.partial(self._observe, "looking for the first wrong value", report)
            found = locate(operations, observe, layers)
        except _Unobservable as error:
            report.notes.append(f"The search for the first wrong value stopped: {error}")
            return
        report.first_wrong, report.hidden_by = (
            Place.of(each.site, each.operator) if each else None
            for each in (found.first_wrong, found.hidden_by)
        )
        if not (found.first_wrong or found.hidden_by):
            report.notes.append(
                "No operator's value is wrong inside the compiled model, so the fault is in how "
                "it returns its results, or writes its arguments or state."
            )

    def _observe(self, title: str, report: Inspection, keys: Collection[Key]) -> ObservedValues:
        job = self.pool.submit(lambda s: self._call(s, "observing:observe", report.call, keys))
        self._await(title, [job])
        if not isinstance(observed := job.result(), ObservedValues):
            raise _Unobservable(observed)
        return observed

    def _call(self, supervisor: Supervisor, function: str, *arguments: Any) -> Any:
        """What the function gives, or as text what ended it. It gets a process of its own."""
        try:
            return supervisor.call_apart(
                f"{_WORKER}.{function}",
                (self.info, self.backend, *arguments),
                timeout=4 * self.info.timeout_seconds,
            )
        except (HarnessError, UserError) as error:
            lines = str(error).strip().splitlines()
            return lines[-1 if isinstance(error, HarnessError) else 0]

    def _await(self, title: str, jobs: Sequence[Future[Any]]) -> None:
        while left := len(wait(jobs, timeout=0.25).not_done):
            done, total = len(jobs) - left, len(jobs) if len(jobs) > 1 else None
            counted = f": {done} of {total}" if total else ""
            self.status.update(f"{title}{counted}{self._whole_is}", done, total)


def _seen(supervisor: Supervisor, backend: BackendRef, result: Result) -> Seen:
    if result.outcome is not Outcome.ERROR:
        return Seen(Ending.of(result))
    operators = _advice(supervisor, "decomposable", result.signature)
    printed = f"{result.message}\n{_artifacts(supervisor, 'stderr.txt')}"
    return Seen(Ending.of(result), operators, _advice(supervisor, "limits", backend, printed))


def _artifacts(supervisor: Supervisor, pattern: str) -> str:
    """The text of those of the last test."""
    with scratch_folder("artifacts") as scratch:
        supervisor.keep_artifacts(scratch / "kept")
        return "".join(
            file.read_text("utf-8", "replace") for file in scratch.glob(f"kept/{pattern}")
        )


def _advice(supervisor: Supervisor, function: str, *arguments: Any) -> Any:
    return supervisor.call(f"{_WORKER}.advice:{function}", *arguments)


def _layer(end: Operation, observed: ObservedValues) -> Layer:
    error = observed.errors[end.key]
    place = Place.of(end.site, end.operator)
    return Layer(place, error if math.isfinite(error) else None, end.key in observed.wrong)


def _harness_error(error: HarnessError) -> Ending:
    return Ending(HARNESS_ERROR, None, str(error).strip().splitlines()[-1], str(error))
