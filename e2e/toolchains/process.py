"""Child processes that end when the gate does."""

import contextlib
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from e2e.scratch import end_with_command, scratch_folder
from e2e.toolchains.environment import Environment

_GRACE_SECONDS = 10


@contextlib.contextmanager
def started(
    environment: Environment, module: str, arguments: Sequence[str], log: Path, errors: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `python -m MODULE` in the environment, with its two output streams going to files."""
    with scratch_folder("child") as scratch:
        with log.open("ab") as stdout, errors.open("ab") as stderr:
            process = subprocess.Popen(
                [*environment.command(module), *arguments],
                env={**environment.variables(), "TMPDIR": str(scratch)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        try:
            end_with_command(process.pid)
            yield process
        finally:
            if process.poll() is None:
                _stop(process)


def last_words(path: Path, lines: int = 3) -> str:
    text = path.read_text(errors="replace")
    return " ".join([line.strip() for line in text.splitlines() if line.strip()][-lines:])


@contextlib.contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Unwind as on Ctrl-C, so that a cancelled job leaves no run behind."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    family = [psutil.Process(process.pid)]
    family += family[0].children(recursive=True)
    try:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
    finally:
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
