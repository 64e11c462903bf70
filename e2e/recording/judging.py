"""A supervisor whose results come from a bundle that has been run elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from e2e.backend.description import Description
from e2e.backend.discovery import BackendRef
from e2e.errors import HarnessError, UserError
from e2e.isolation import diagnostics
from e2e.isolation.listing import CaseInfo, Way
from e2e.isolation.skipping import Skipped
from e2e.isolation.supervisor import Supervisor
from e2e.recording.bundle import PROBE, Manifest
from e2e.recording.jobs import TIMED_OUT, Ending, Job
from e2e.results.lines import from_line
from e2e.results.records import HarnessFailure, Outcome, Result, Skip, Stage

_SIGNALLED = 128


def check_has_run(folder: Path, manifest: Manifest) -> None:
    try:
        Job(folder.resolve() / manifest.name / PROBE).ending()
    except HarnessError as error:
        raise UserError(f"{folder}: {error}") from None


class BundleJudge(Supervisor):
    def __init__(self, bundle: Path, *arguments: Any, **options: Any) -> None:
        self._manifest = Manifest.read(bundle)
        self._home = bundle.resolve() / self._manifest.name
        self._exported = False
        """Whether the last test has left artifacts."""
        super().__init__(*arguments, **options)

    def describe(self, backend: BackendRef) -> Description:
        """As it was when it compiled, with the device that then ran the code."""
        listing, machine = (
            (self._home / name).read_text("utf-8", "replace")
            for name in ("device.txt", "machine.txt")
        )
        architecture, command, cpu, *_ = [*machine.splitlines(), "", "", ""]
        device = self.call("e2e.recording.worker.files:device", backend, listing)
        program = " ".join(word.rpartition("/")[2] for word in command.split())
        where = f"{device or cpu or 'a CPU'} ({architecture}, through {program})"
        setup = {**self._manifest.setup, "device": where}
        return replace(super().describe(backend), toolchain=self._manifest.toolchain, setup=setup)

    def run(self, info: CaseInfo, backend: str | BackendRef, **options: Any) -> Result:
        self._exported = False
        if (test := self._manifest.tests.get(info.name)) is None:
            raise HarnessError("it is not in the bundle")
        here = from_line(test.record)
        if isinstance(here, Skip):
            raise Skipped(info.name, here.reason)
        if isinstance(here, HarnessFailure):
            raise HarnessError(f"it could not be bundled: {here.message}")
        assert isinstance(here, Result)
        if here.outcome is not Outcome.PASS:
            return here
        jobs = [Job(self._home / name) for name in test.jobs]
        for job, digest in zip(jobs, test.jobs.values(), strict=True):
            job.check(digest)
        if stopped := _stopped(here, jobs[0].ending()):
            return stopped
        self._exported = True
        way = Way("e2e.recording.worker.bundling:Judging", jobs[0].folder)
        result = super().run(info, backend, waiting=options["waiting"], way=way)
        timed = {stage: seconds for stage, seconds in here.seconds.items() if stage != Stage.RUN}
        return replace(result, seconds=timed)

    def keep_artifacts(self, folder: Path) -> Path | None:
        return super().keep_artifacts(folder) if self._exported else None


def _stopped(compiled: Result, ending: Ending) -> Result | None:
    """If it crashed or hung."""
    if ending.status == TIMED_OUT:
        outcome, verb, signature = Outcome.TIMEOUT, "timed out", "no result in time"
    elif ending.status.isdecimal() and int(ending.status) > _SIGNALLED:
        outcome, verb = Outcome.CRASH, "crashed"
        signature = diagnostics.of_death(_SIGNALLED - int(ending.status), ending.complaint)
    else:
        return None
    printed = diagnostics.excerpt(ending.complaint)
    message = diagnostics.message(f"{verb} at {Stage.RUN}: {signature}", printed)
    ended = replace(compiled, outcome=outcome, stage=Stage.RUN, unjudged=())
    return replace(ended, signature=signature, message=message)
