"""Copies of tensors that must be kept for the comparison, in bounded memory.

Each call leaves a copy of what it wrote, and so does each further eager run. Once those of one run
have passed an allowance, the large ones go to a temporary file. They stay ordinary tensors, whose
pages are read in when they are used, and are let go again by `page_out`.
"""

import mmap
import os
import tempfile
import weakref
from collections.abc import Mapping
from typing import Any

import torch

from e2e.errors import HarnessError
from e2e.reference.values import is_block, snapshot

_ALLOWANCE_BYTES = 16 * 2**20
_FILE_BYTES = 256 * 2**20

_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


class Archive:
    """The copies of one run. A file goes with the last tensor that it holds."""

    def __init__(self) -> None:
        self._allowance = _ALLOWANCE_BYTES
        self._file: _File | None = None

    def copy(self, value: Any) -> Any:
        """As `snapshot` does."""
        if not is_block(value):
            return snapshot(value)
        if value.nbytes <= self._allowance:
            self._allowance -= value.nbytes
            return snapshot(value)
        try:
            if not (self._file and self._file.room >= value.nbytes):
                self._file = _File(max(_FILE_BYTES, value.nbytes))
            return self._file.add(value)
        except OSError as error:
            cause = (
                f"cannot keep a copy of a large tensor in the temporary folder: {error.strerror}"
            )
            raise HarnessError(f"{cause}; make room, or set TMPDIR") from None

    def copies(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.copy(value) for name, value in values.items()}


def page_out() -> None:
    """Give back the memory of all archived tensors that have been read."""
    for each in _maps:
        each.madvise(mmap.MADV_DONTNEED)


class _File:
    def __init__(self, size: int) -> None:
        self.room = size
        self._stream = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this does)
        weakref.finalize(self, self._stream.close)
        os.ftruncate(self._stream.fileno(), size)
        self._map = mmap.mmap(self._stream.fileno(), size)
        _maps.add(self._map)

    def add(self, tensor: torch.Tensor) -> torch.Tensor:
        # Not through the map, where a full disk would be a signal.
        offset = self._stream.seek(len(self._map) - self.room)
        self._stream.write(tensor.detach().view(-1).view(torch.uint8).numpy().data)
        self._stream.flush()
        self.room -= -(-tensor.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        flat = torch.frombuffer(self._map, dtype=tensor.dtype, count=tensor.numel(), offset=offset)
        return flat.as_strided(tensor.shape, tensor.stride())
