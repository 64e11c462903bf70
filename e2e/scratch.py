"""Temporary folders and child processes that do not outlast the command, however it ends."""

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from e2e import janitor
from e2e.files import naming

_PREFIX, _MARK = "e2e-", ".removed-when-unlocked"
_PROBE_BYTES = 2**16
_STARTING = threading.Lock()


def make_scratch(name: str) -> Path:
    """A new folder. The caller should remove it when done; if not, it goes with the command."""
    with naming(Path(tempfile.gettempdir())):
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=_home().folder))


@contextlib.contextmanager
def scratch_folder(name: str) -> Iterator[Path]:
    folder = make_scratch(name)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def end_with_command(pid: int) -> None:
    """Have a child killed, with all that it started, if this process ends before it."""
    started = psutil.Process(pid).create_time() - psutil.boot_time()
    os.write(_home().pipe, f"{pid} {started}\n".encode())


@contextlib.contextmanager
def child(
    command: Sequence[str], env: Mapping[str, str], grace: float = 0, **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """With a TMPDIR of its own. If it outlasts the block, it gets `grace` seconds to unwind."""
    with scratch_folder("child") as scratch:
        env = {**env, "TMPDIR": str(scratch)}
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, **options) as process:
            try:
                end_with_command(process.pid)
                yield process
            finally:
                if process.poll() is None:
                    _stop(process, grace)


def _stop(process: "subprocess.Popen[Any]", grace: float) -> None:
    family = janitor.family_of(psutil.Process(process.pid))
    try:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    finally:
        janitor.kill(family)
        process.wait()


def check_room(folder: Path) -> None:
    """A tool that meets a full disk fails in words of its own, which would pass for a refusal."""
    with naming(Path(tempfile.gettempdir())), tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(_PROBE_BYTES))


class _Home:
    """The folder that holds all of this process's scratch folders, with its janitor."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        theirs, self.pipe = os.pipe()
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", janitor.__file__, self.folder],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(theirs)
        atexit.register(self._close)
        fcntl.flock(os.open(self.folder, os.O_RDONLY), fcntl.LOCK_EX)
        (self.folder / _MARK).write_text(_owner(self.folder))
        for other in self.folder.parent.glob(f"{_PREFIX}*"):
            _remove_if_abandoned(other)

    def _close(self) -> None:
        os.close(self.pipe)
        self._janitor.wait()


def _remove_if_abandoned(folder: Path) -> None:
    """As when a whole job was killed, and the janitor with it."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        if (folder / _MARK).read_text(errors="replace") == _owner(folder):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


def _owner(folder: Path) -> str:
    """Another machine that shares the folder may not see our locks."""
    return f"{os.uname().nodename} {os.getuid()} {folder.name}"


_the_home = functools.cache(_Home)


def _home() -> _Home:
    with _STARTING:
        return _the_home()
