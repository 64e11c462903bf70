"""Reading and shortening what a process has printed, which may be gigabytes."""

import contextlib
import fcntl
import os
import signal
import time
from pathlib import Path
from typing import BinaryIO

import psutil

_PART_BYTES = 200_000
_MOST_BYTES = 2**23
_STOPPING_SECONDS = 1
_DIAGNOSTIC = b"error: "


def read_output(path: Path) -> str:
    """All of a short log. Of a long one: the start, the first diagnostic and the end."""
    with path.open("rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_SH)
        return _abridged(stream).decode(errors="replace")


def last_words(path: Path, lines: int = 3) -> str:
    said = [line.strip() for line in read_output(path).splitlines() if line.strip()]
    return " ".join(said[-lines:])


def limit_output(path: Path, writer: psutil.Process) -> None:
    """Cut a long log down to what `read_output` gives. `writer` leads the group that appends."""
    if path.stat().st_size <= _MOST_BYTES:
        return
    with (
        path.open("r+b") as stream,
        contextlib.suppress(BlockingIOError, ProcessLookupError, psutil.NoSuchProcess),
    ):
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Else it is reading its own log.
        try:
            # What it printed meanwhile would be lost, and may be its diagnostic.
            os.killpg(writer.pid, signal.SIGSTOP)
            _await_stop([writer, *writer.children(recursive=True)], writer.pid)
            kept = _abridged(stream)
            stream.seek(0)
            stream.write(kept)
            stream.truncate()
        finally:
            os.killpg(writer.pid, signal.SIGCONT)


def _await_stop(family: list[psutil.Process], group: int) -> None:
    deadline = time.monotonic() + _STOPPING_SECONDS
    for member in family:
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            while (
                os.getpgid(member.pid) == group
                and member.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
                and time.monotonic() < deadline
            ):
                time.sleep(0.001)


def _abridged(stream: BinaryIO) -> bytes:
    tail = os.fstat(stream.fileno()).st_size - _PART_BYTES
    if tail <= 2 * _PART_BYTES:
        return stream.read(3 * _PART_BYTES)
    starts = sorted({0, _first_diagnostic(stream, tail), tail})
    parts = []
    for start, following in zip(starts, [*starts[1:], tail + _PART_BYTES], strict=True):
        stream.seek(start)
        parts.append(stream.read(min(_PART_BYTES, following - start)))
        if following > stream.tell():
            parts.append(b"\n... output left out ...\n")
    return b"".join(parts)


def _first_diagnostic(stream: BinaryIO, end: int) -> int:
    """Where its line starts, or `end` if none starts before that."""
    for start in range(0, end, _PART_BYTES):
        stream.seek(start)
        block = stream.read(_PART_BYTES + len(_DIAGNOSTIC))
        if (found := block.find(_DIAGNOSTIC)) >= 0:
            return min(start + max(block.rfind(b"\n", 0, found) + 1, found - 1000), end)
    return end
