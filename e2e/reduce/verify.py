"""Running what a report tells its reader to run, to see that it fails as the case does."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from e2e.isolation import diagnostics
from e2e.isolation.output import limit_output, read_output
from e2e.reduce.failure import gist, same_elsewhere
from e2e.results.records import Outcome, Result
from e2e.results.same_failure import same_refusal
from e2e.scratch import check_room, child, scratch_folder

_IMPORT_SECONDS = 120
_POLL_SECONDS = 0.05
_NOUNS = {"output": "result", "input": "argument", "state": "state", "layer": "layer"}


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
        if failed.outcome is Outcome.MISMATCH:
            return any(f"WRONG {_NOUNS[m.what]} " in self.output for m in failed.mismatches)
        if failed.outcome is Outcome.TIMEOUT:
            return self.status is None or bool(re.search(r"^Timeout \(", self.output, re.MULTILINE))
        if failed.outcome is Outcome.CRASH:
            return self._died_as(failed)
        found = [diagnostics.of_exception(Exception(), self.output)]
        # A traceback names an exception with its module, and a signature without.
        lines = re.sub(r"(?m)^(\w+\.)+(?=\w+:)", "", self.output).splitlines()
        found += map(diagnostics.normalise, lines)
        signature = failed.signature
        return same_refusal(found[0], signature) or gist(signature) in map(gist, found)

    def _died_as(self, failed: Result) -> bool:
        """A script tells no stage, so its signal and its last words must."""
        if self.status is None:
            return False
        # A wrapper script passes a signal on as an exit status.
        status = 128 - self.status if self.status > 128 else self.status
        if failed.signature == "out of memory":  # Nothing stops a script before the system does.
            return status < 0
        ending = diagnostics.of_death(status, self.output)
        return failed.signature == self.ending or (
            status < 0 and same_elsewhere(failed.cause, failed.cause._replace(signature=ending))
        )


def run_script(folder: Path, seconds: float) -> ScriptRun:
    return _run([sys.executable, "-u", "-B", "repro.py"], folder, seconds + _IMPORT_SECONDS)


def run_tool(command: Sequence[str], folder: Path, seconds: float) -> ScriptRun | None:
    """None if the tool is not installed."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    tool = shutil.which(command[0], path=path)
    return _run([tool, *command[1:]], folder, seconds) if tool else None


def _run(command: Sequence[str], folder: Path, seconds: float) -> ScriptRun:
    with scratch_folder("repro") as scratch:
        log = scratch / "log.txt"
        # The script runs elsewhere, and must find the same toolchain as the worker did.
        entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        path = os.pathsep.join(map(os.path.abspath, entries))
        env = {**os.environ, "PYTHONPATH": path, "PYTHONWARNINGS": "ignore"}
        deadline, status = time.monotonic() + seconds, None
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
