"""Running a compiler's command-line tools."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_DYING_SECONDS = 5


@dataclass(frozen=True)
class Tools:
    folders: tuple[str, ...] = ()
    """Where they are. Without any: on PATH, or else beside this Python."""

    def find(self, name: str) -> Path:
        folders = self.folders or (*os.get_exec_path(), sysconfig.get_path("scripts"))
        if found := shutil.which(name, path=os.pathsep.join(folders)):
            return Path(found).absolute()
        where = f"in {self.folders[0]}" if self.folders else "on PATH"
        raise FileNotFoundError(f"there is no program {name} {where}")

    def run(
        self, command: Sequence[str], folder: Path, seconds: float | None = None, **variables: str
    ) -> "subprocess.CompletedProcess[str]":
        """A signal gives a negative status. After `seconds` it is aborted, and gives SIGXCPU's."""
        with subprocess.Popen(
            [self.find(command[0]), *command[1:]],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0 if seconds else None,
        ) as process:
            try:
                printed, status = process.communicate(timeout=seconds), process.returncode
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGABRT)
                printed, status = _last_words(process), -signal.SIGXCPU
        # The wheels' tools are Python scripts, which pass a signal on as an exit status.
        status = status - 256 if status > 256 - signal.NSIG else status
        return subprocess.CompletedProcess(command, status, *printed)


def _last_words(process: "subprocess.Popen[str]") -> tuple[str, str]:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.communicate(timeout=_DYING_SECONDS)
    os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()
