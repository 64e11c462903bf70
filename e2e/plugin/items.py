"""A case on a backend, as a pytest item."""

import contextlib
import os
import shlex
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from e2e.backend.description import Description
from e2e.backend.expectation_paths import file_name
from e2e.errors import HarnessError, UserError
from e2e.files import CannotWrite, shown
from e2e.isolation.listing import CATALOGUE, CaseInfo
from e2e.isolation.skipping import Skipped
from e2e.isolation.supervisor import Supervisor
from e2e.ownership import clear
from e2e.plugin.notices import notify
from e2e.plugin.settings import Settings, backends_for
from e2e.results.expectations import Known, expects, worsening
from e2e.results.lines import storable
from e2e.results.patterns import SWEEP
from e2e.results.records import (
    COMPILING,
    HarnessFailure,
    Outcome,
    Record,
    Result,
    Skip,
    Stage,
    Verdict,
)
from e2e.results.same_failure import same_failure
from e2e.results.severity_limits import varies

if TYPE_CHECKING:
    from e2e.plugin.batches import Batch

_FIRST_NOTICE_SECONDS, _NOTICE_EVERY_SECONDS = 10, 30


@dataclass(frozen=True)
class Context:
    """What the items of one pytest process share."""

    settings: Settings
    supervisor: Supervisor
    backends: Mapping[str, Description]
    option: Namespace

    def backends_of(self, case: CaseInfo) -> list[str]:
        chosen = backends_for(case.file, self.option) if case.in_tier(self.option.tier) else ()
        also = self.option.sweep if case.name.startswith(SWEEP) else ()
        also = (
            self.option.architectures if case.file.parent == CATALOGUE / "architectures" else also
        )
        return [
            name
            for name, described in self.backends.items()
            if (name in chosen or name in also) and (described.reads_onnx or not case.onnx)
        ]


def rerun_options(config: pytest.Config) -> list[str]:
    return ["--static-shapes"] if config.option.static_shapes else []


class CaseFile(pytest.File):
    def __init__(
        self, *, cases: Sequence[CaseInfo], skipped: str | None, context: Context, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._skipped = skipped
        self._cases = cases
        self._context = context

    def collect(self) -> Iterator["CaseItem"]:
        if self._skipped:
            pytest.skip(self._skipped, allow_module_level=True)
        for info in self._cases:
            for backend in self._context.backends_of(info):
                name = f"{info.name}[{backend}]"
                # Given as text, so that it equals the ID that `--lf` reads back.
                yield CaseItem.from_parent(
                    self,
                    name=name,
                    nodeid=f"{self.nodeid}::{name}",
                    info=info,
                    backend=backend,
                    context=self._context,
                )


class CaseItem(pytest.Item):
    def __init__(self, *, info: CaseInfo, backend: str, context: Context, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.info = info
        self.backend = backend
        self.record: Record | None = None
        self.batch: Batch | None = None
        self._context = context
        self._ir = ""
        """Where it was kept, or why it was not."""
        expectations = context.settings.expectations[backend, info.in_catalogue]
        self._known: Sequence[Known] = expectations.of(
            info.name, context.backends[backend].toolchain, rerun_options(self.config)
        )
        for tag in (info.area, *info.tags):
            self.extra_keyword_matches.add(tag)

    @property
    def may_not_compile(self) -> bool:
        return any(not COMPILING.isdisjoint(known.stages) for known in self._known)

    @property
    def may_stop_running(self) -> bool:
        """Whether it is known to crash or hang once it is compiled, which would stop a pack."""
        stopping = {Outcome.ERROR, Outcome.CRASH, Outcome.TIMEOUT}
        return not self.may_not_compile and any(stopping & set(k.outcomes) for k in self._known)

    def setup(self) -> None:
        # The work is done here, as pytest calls only a failure of this phase an error.
        if self.config.option.setuponly:
            return
        try:
            self.record = self._judge()
        except Skipped as skipped:
            self.record = Skip(self.info.name, self.backend, skipped.reason, self._path())
        except (HarnessError, UserError, OSError) as error:
            self.record = HarnessFailure(self.info.name, self.backend, storable(str(error)))
        if isinstance(self.record, Skip):
            pytest.skip(self.record.reason)
        if isinstance(self.record, HarnessFailure):
            pytest.fail(f"{self.name}: harness error\n{self.record.message}", pytrace=False)

    def runtest(self) -> None:
        result = self.record
        assert isinstance(result, Result)
        if result.verdict is not Verdict.EXPECTED:
            pytest.fail(self._explain(result), pytrace=False)
        if result.outcome is not Outcome.PASS:
            pytest.xfail(result.reason or str(result.cause))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return excinfo.value.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.info.line - 1, 0), self.name

    def _judge(self) -> Result:
        folder = Path(self.config.option.artifacts, self.info.name, file_name(self.backend))
        with contextlib.suppress(OSError):
            clear(folder, parent=True)
        found = self.batch.result(self, self._context.supervisor) if self.batch else None
        packed = found and _storable(found)
        if packed is None:
            result = self._settle(folder, self._attempt(folder, fresh=self.config.option.keep_ir))
        else:
            settled = expects(packed, self._known) and not self._is_unmeasured(packed)
            result = packed if settled else self._confirm(folder, packed)
        if known := next((k for k in self._known if k.admits(result.cause)), None):
            result = replace(result, reason=known.reason, known_fault=known.fault)
            if len(known.outcomes) > 1:
                result = replace(result, possible_outcomes=tuple(known.outcomes))
            # Stray memory may hold the same plausible values for a long time.
            if result.mismatches and known.allows_any_values(result.case):
                result = replace(result, varies=True)
        return replace(result, path=self._path())

    def _settle(self, folder: Path, result: Result) -> Result:
        """The result of a first attempt, with a second if one is needed."""
        if result.cause[:2] == (Outcome.ERROR, Stage.EXPORT) and not result.cached:
            # No compiler has run yet, and a large model's export takes minutes.
            return result if expects(result, self._known) else _settled(result, result, self._known)
        # What came from the cache left no IR to keep.
        if not expects(result, self._known) or (
            result.cached and result.outcome is not Outcome.PASS
        ):
            return _settled(result, self._again(folder, result), self._known)
        if self._is_unmeasured(result):
            return replace(result, varies=varies(result, self._again(folder, result)))
        return result

    def _confirm(self, folder: Path, packed: Result) -> Result:
        """What a pack gave unexpectedly stands only if the call does the same alone."""
        assert self.batch
        if refusal := self.batch.refusals.get(self.info.program):
            alone = replace(refusal, case=packed.case, source=packed.source)
        elif (alone := self._again(folder, packed)).stage in COMPILING:
            self.batch.refusals[self.info.program] = alone
        same = same_failure(packed.cause, alone.cause)
        result = _settled(packed, alone, self._known) if same else self._settle(folder, alone)
        return replace(result, packed=packed.packed)

    def _again(self, folder: Path, first: Result) -> Result:
        if sum(first.seconds.values()) >= _FIRST_NOTICE_SECONDS or first.outcome is Outcome.TIMEOUT:
            ending = f"{first.outcome} at {first.stage}" if first.stage else first.outcome
            notify(self.config, f"{self.name}: {ending}; trying again in a fresh process")
        try:
            return self._attempt(folder, fresh=True)
        except (Skipped, CannotWrite):
            return first  # What was seen stands.

    def _is_unmeasured(self, result: Result) -> bool:
        """Before `e2e update` records how wrong an answer is, it must know if that is steady."""
        return (
            bool(self.config.option.results)
            and result.outcome is Outcome.MISMATCH
            and any(known.lacks_severity(result.case) for known in self._known)
        )

    def _path(self) -> str:
        return "" if self.info.in_catalogue else short_path(self.info.file)

    def _attempt(self, folder: Path, fresh: bool) -> Result:
        supervisor = self._context.supervisor
        due: float = _FIRST_NOTICE_SECONDS

        def waiting(stage: Stage, seconds: float) -> None:
            nonlocal due
            if seconds >= due:
                due += _NOTICE_EVERY_SECONDS
                limit = f"{self.info.timeout_seconds:g} s"
                notify(self.config, f"{self.name}: at {stage}, {seconds:.0f} s of {limit}")

        result = supervisor.run(self.info, self.backend, fresh=fresh, waiting=waiting)
        if result.outcome is not Outcome.PASS or self.config.option.keep_ir:
            try:
                kept = supervisor.keep_artifacts(folder)
                self._ir = f"{kept}{os.sep}" if kept else ""
            except OSError as error:
                self._ir = f"not kept: {error}"
        return _storable(result)

    def _explain(self, result: Result) -> str:
        fixed = result.outcome is Outcome.PASS
        lines = [f"{self.name}: {'passes, but is expected to fail' if fixed else result.message}"]
        if result.attempts:
            first, second = result.attempts
            lines += [f"  flaky:  first {first}", f"          then, in a fresh process, {second}"]
        lines += [f"  known:  {known}" for known in self._known]
        if worse := worsening(result, self._known):
            lines.append(f"  worse:  {worse}")
        if caution := result.caution(self._context.backends[self.backend].setup):
            lines.append(f"  caution: {caution}")
        lines += [f"  note:   {remark}" for remark in result.remarks]
        if result.help:
            lines.append(f"  workarounds: {', '.join(result.help)}")
        if fixed or worse:
            lines.append("  record: run with --results FILE, then e2e update FILE")
        options = rerun_options(self.config)
        if folder := self.config.option.expectations:
            options.append(f"--expectations={folder}")
        lines.append(f"  rerun:  {result.rerun(options)}")
        if result.path and not (fixed or self.info.onnx or result.outcome is Outcome.INVALID):
            command = shlex.join(
                ["e2e", "inspect", result.case, result.path, "--backend", self.backend]
            )
            lines.append(f"  next:   {command}")
        if self._ir:
            lines.append(f"  IR:     {self._ir}")
        return "\n".join(lines)


def _storable(result: Result) -> Result:
    """As the results file will have it, and so the expectations."""
    signature, message, packed = map(storable, (result.signature, result.message, result.packed))
    return replace(result, signature=signature, message=message, packed=packed)


def _settled(first: Result, second: Result, known: Sequence[Known]) -> Result:
    """The one result of two attempts."""
    unexpected = [each for each in (first, second) if not expects(each, known)]
    wrong_twice = first.outcome is second.outcome is Outcome.MISMATCH
    unsteady = wrong_twice and varies(first, second)
    if not unexpected:
        return replace(second, varies=unsteady)
    if same_failure(first.cause, second.cause):
        return replace(unexpected[-1], verdict=Verdict.UNEXPECTED, varies=unsteady)
    failing = (
        first if second.outcome is Outcome.PASS or first.outcome is Outcome.MISMATCH else second
    )
    attempts = [first.cause, second.cause]
    return replace(failing, verdict=Verdict.FLAKY, attempts=attempts, varies=unsteady)


def short_path(file: Path) -> str:
    return storable(shown(file))
