"""The two halves of a test that is run elsewhere: writing its jobs, and judging what they gave."""

import contextlib
import hashlib
import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from e2e.authoring.case import Case
from e2e.backend.interface import Executable
from e2e.backend.pipeline import IR, Call, Pipeline, Runtime
from e2e.backend.recording import Bundler, Recording
from e2e.errors import HarnessError
from e2e.files import naming
from e2e.isolation.replay import Replay
from e2e.isolation.runner import CaseRun, compiling, needs_layers
from e2e.judge.compare import Judgement
from e2e.program.plan import Plan
from e2e.recording.jobs import LAYERS, Job
from e2e.recording.worker.recorder import Recorder
from e2e.reference.calls import Trace
from e2e.results.records import Result, Stage


class _Elsewhere(CaseRun):
    def __init__(self, job: Path, case: Case, backend: Pipeline, *arguments: Any) -> None:
        super().__init__(case, backend, *arguments)
        self._jobs = Job(job), Job(job.with_name(job.name + LAYERS))
        self._pipeline, bundler = backend, backend.runtime.bundler()
        assert bundler
        self._bundler = bundler

    def _compile_with(self, runtime: Runtime, planned: Plan, folder: Path) -> Executable:
        runtime.dialects = self._pipeline.runtime.dialects
        self._backend = replace(self._pipeline, runtime=runtime)
        return super()._compile(planned, folder)


class Writing(_Elsewhere):
    """A test that gets as far as its calls has the outcome `pass`, which says no more than that."""

    def _compile(self, planned: Plan, folder: Path) -> Executable:
        self._recorder, self._program = Recorder(self._pipeline.runtime), planned.digest
        return self._compile_with(self._recorder, planned, folder)

    def judged(
        self, recorded: Case, trace: Trace, replay: Replay, refusal: Result | None = None
    ) -> Result:
        if refusal:
            return refusal
        self._write(self._jobs[0])
        self.verdict = self._base
        if needs_layers(recorded, trace, Judgement(drift=math.inf)):
            called = None
            with contextlib.suppress(Exception), compiling():  # The judge will miss the job.
                called = self._layers(recorded, trace).called(self._compile_layers, self._progress)
            if called:
                self._write(self._jobs[1])
        return self._base

    def _write(self, job: Job) -> None:
        recorder = self._recorder
        names = [f"module_{number + 1}.mlir" for number in range(len(recorder.irs))]
        calls = [Recording.Call(names[ir], *rest) for ir, *rest in recorder.calls]  # type: ignore[arg-type]
        recording = Recording(job.folder, dict(zip(names, recorder.irs, strict=True)), calls)
        with naming(job.folder):
            job.folder.mkdir(parents=True)
            binaries = dict(zip(names, recorder.compiled, strict=True))
            commands = self._bundler.write(recording, binaries)
        irs, functions = list(map(_digest, recorder.irs)), [call.function for call in calls]
        job.write(self._program, irs, functions, commands)


class Judging(_Elsewhere):
    def _compile(self, planned: Plan, folder: Path) -> Executable:
        if self.verdict is None:
            playback = _Playback(self._jobs[0], self._bundler, HarnessError)
        elif self._jobs[1].exists():
            playback = _Playback(self._jobs[1], self._bundler, RuntimeError)
        else:
            raise RuntimeError("the bundle does not have it")
        playback.require(planned.digest == playback.index.program)
        return self._compile_with(playback, planned, folder)

    def refusal(self, error: Exception) -> Result:
        if self._progress.stage is not Stage.RUN:
            raise HarnessError(f"it compiled for the bundle, and now it does not: {error}")
        return super().refusal(error)


class _Playback(Runtime):
    def __init__(self, job: Job, bundler: Bundler, unfit: type[Exception]) -> None:
        self.index, self._ending, self._unfit = job.index(), job.ending(), unfit
        try:
            self._left = bundler.read(job.folder, self._ending.printed)
        except OSError as error:
            raise HarnessError(str(error)) from None
        self._bundler, self._irs, self._made = bundler, iter(self.index.irs), 0

    def require(self, holds: bool) -> None:
        if not holds:
            raise self._unfit(
                "the bundle has another program or other inputs: the case, the harness or the "
                "front's toolchain has changed since, so bundle it again"
            )

    def compile(self, ir: IR) -> None:
        self.require(_digest(ir) == next(self._irs, None))

    def load(self, compiled: None, weights: Mapping[str, Any] | None = None) -> Call:
        def call(name: str, arrays: list[Any]) -> tuple[list[Any], list[Any]]:
            number, self._made = self._made, self._made + 1
            self.require([name] == self.index.functions[number : number + 1])
            if number < len(self._left):
                return self._left[number]
            print(self._ending.complaint, file=sys.stderr)
            raise self._bundler.error(self._ending.complaint)

        return call


def _digest(ir: IR) -> str:
    return hashlib.sha256(ir.content).hexdigest()
