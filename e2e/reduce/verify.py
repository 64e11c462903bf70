"""Running what a report tells its reader to run, to see that it fails as the case does."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from e2e.isolation import diagnostics
from e2e.isolation.output import limit_output, read_output
from e2e.recording import shell
from e2e.reduce.failure import gist, same_elsewhere
from e2e.results.records import Outcome, Result, Stage
from e2e.results.same_failure import same_refusal
from e2e.scratch import check_room, child, scratch_folder

_IMPORT_SECONDS = 120
_POLL_SECONDS = 0.05
_QUIET = {"PYTHONWARNINGS": "ignore", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
_TIMED_OUT, _MESSAGE_LENGTH = 124, 50


@dataclass(frozen=True)
class ScriptRun:
    status: int | None
    """None if it had to be stopped."""
    output: str

    @property
    def ending(self) -> str:
        return "no end in time" if self.status is None else diagnostics.of_death(self.status, "")

    def shows(self, failed: Result) -> bool:
        """A script that dies of a fault of its own also exits non-zero, and shows nothing."""
        if self.status == 0:
            return False
        if f"[{failed.backend}]: {failed.message.partition(chr(10))[0]}\n" in self.output:
            return True  # As `e2e run` says it.
        if failed.outcome is Outcome.MISMATCH:
            return bool(re.search(r"^(WRONG|\[FAILED\]) ", self.output, re.MULTILINE))
        if failed.outcome is Outcome.TIMEOUT:
            return self.status in (None, _TIMED_OUT)
        if failed.outcome is Outcome.CRASH:
            return self._died_as(failed)
        found = [diagnostics.of_exception(Exception(), self.output)]
        # A traceback names an exception with its module, and a signature without.
        lines = re.sub(r"(?m)^(\w+\.)+(?=\w+:)", "", self.output).splitlines()
        found += map(diagnostics.normalise, lines)
        signature = failed.signature
        # A runtime's bindings put words of their own before its message, and its tool after.
        message = re.sub(r"^(?:[A-Za-z ]+: )+", "", signature)[:_MESSAGE_LENGTH]
        if failed.stage is Stage.RUN and len(message) == _MESSAGE_LENGTH:
            return any(message in line for line in found)
        return same_refusal(found[0], signature) or gist(signature) in map(gist, found)

    def _died_as(self, failed: Result) -> bool:
        """A script tells no stage, so its signal and its last words must."""
        if self.status is None:
            return False
        # A wrapper script passes a signal on as an exit status.
        signals = (base - self.status for base in (128, 256) if self.status > 128)
        status = next((-abs(each) for each in signals if abs(each) < signal.NSIG), self.status)
        if failed.signature == "out of memory":  # Nothing stops a script before the system does.
            return status < 0
        ending = diagnostics.of_death(status, self.output)
        return failed.signature == self.ending or (
            status < 0 and same_elsewhere(failed.cause, failed.cause._replace(signature=ending))
        )


def run_shell(folder: Path, seconds: float, programs: Iterable[Path] = ()) -> ScriptRun:
    """The status is that of the command that failed. `programs` come before any others."""
    first = [*(str(program.parent) for program in programs), sysconfig.get_path("scripts")]
    ran = _run(
        ["sh", shell.NAME], folder, seconds, PATH=os.pathsep.join(first + os.get_exec_path())
    )
    output, _, status = ran.output.rpartition("a command ended with status ")
    return ScriptRun(int(status), output) if status.strip().isdecimal() else ran


def run_script(folder: Path, seconds: float) -> ScriptRun:
    return _run([sys.executable, "-u", "repro.py"], folder, seconds)


def _run(command: Sequence[str], folder: Path, seconds: float, **variables: str) -> ScriptRun:
    with scratch_folder("repro") as scratch:
        log = scratch / "log.txt"
        # The script runs elsewhere, and must find the same toolchain as the worker did.
        entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        path = os.pathsep.join(map(os.path.abspath, entries))
        env = {**os.environ, **_QUIET, "PYTHONPATH": path, **variables}
        deadline, status = time.monotonic() + seconds + _IMPORT_SECONDS, None
        with (
            log.open("ab") as out,
            child(command, env, cwd=folder, stdout=out, stderr=out, start_new_session=True) as ran,
        ):
            writer = psutil.Process(ran.pid)
            while status is None and time.monotonic() < deadline:
                limit_output(log, writer)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = ran.wait(_POLL_SECONDS)
        if status:
            check_room(scratch)
        return ScriptRun(status, read_output(log))
