"""Reading what a worker has printed, which may be gigabytes."""

from pathlib import Path
from typing import BinaryIO

_PART_BYTES = 200_000
_DIAGNOSTIC = b"error: "


def read_output(path: Path) -> str:
    """All of a short log. Of a long one: the start, the first diagnostic and the end."""
    with path.open("rb") as stream:
        tail = path.stat().st_size - _PART_BYTES
        if tail <= 2 * _PART_BYTES:
            return stream.read(3 * _PART_BYTES).decode(errors="replace")
        starts = sorted({0, _first_diagnostic(stream, tail), tail})
        parts = []
        for start, following in zip(starts, [*starts[1:], tail + _PART_BYTES], strict=True):
            stream.seek(start)
            parts.append(stream.read(min(_PART_BYTES, following - start)))
            if (gap := following - stream.tell()) > 0:
                parts.append(f"\n... {gap:,} bytes left out ...\n".encode())
    return b"".join(parts).decode(errors="replace")


def _first_diagnostic(stream: BinaryIO, end: int) -> int:
    """Where its line starts, or `end` if none starts before that."""
    for start in range(0, end, _PART_BYTES):
        stream.seek(start)
        block = stream.read(_PART_BYTES + len(_DIAGNOSTIC))
        if (found := block.find(_DIAGNOSTIC)) >= 0:
            return min(start + max(block.rfind(b"\n", 0, found) + 1, found - 1000), end)
    return end
