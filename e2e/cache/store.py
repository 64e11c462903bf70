"""Entries on disk. Any number of processes may use one folder, and be killed at any time."""

import contextlib
import hashlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from e2e.errors import UserError
from e2e.files import DRAFT, replacing

_KEY = re.compile(f"({re.escape(DRAFT)}-[0-9a-f]+-)?[0-9a-f]{{64}}")
_CHECKSUM_BYTES = 32
_DRAFT_SECONDS = 3600
# The folder is measured again each time that a process has added this share of the limit.
_SLACK = 0.05


@dataclass
class Store:
    folder: Path
    limit_bytes: int
    scope: str = ""
    """What was compiled in one scope is not used in another. Each side of a gate has its own."""
    _added: int = 0

    @classmethod
    def open(cls, chosen: Path | None, limit_gb: float, scope: str = "") -> "Store | None":
        """None if the default folder cannot be written, as in a container without a home."""
        folder = (chosen or platformdirs.user_cache_path("torch-e2e")).resolve() / "entries-1"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if chosen is None:
                return None
            raise UserError(f"cannot keep a cache in {chosen}: {error.strerror}") from None
        return cls(folder, int(limit_gb * 2**30), scope)

    def read(self, key: str) -> bytes | None:
        """None for an entry that is missing or damaged."""
        path = self.folder / key
        try:
            data = path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        payload = data[_CHECKSUM_BYTES:]
        return payload if data[:_CHECKSUM_BYTES] == _checksum(key, payload) else None

    def write(self, key: str, payload: bytes) -> None:
        """A full or read-only disk only makes the next run slower."""
        if len(payload) > self.limit_bytes / 2:
            return
        with contextlib.suppress(OSError), replacing(self.folder / key) as draft:
            draft.write_bytes(_checksum(key, payload) + payload)
        self._added += len(payload)
        if self._added > _SLACK * self.limit_bytes:
            self.prune()

    def prune(self) -> None:
        """Delete what killed writers left, then the entries used longest ago, down to the limit."""
        self._added = 0
        entries = []
        with contextlib.suppress(OSError), os.scandir(self.folder) as listing:
            for entry in listing:
                with contextlib.suppress(OSError):
                    if _KEY.fullmatch(entry.name):
                        entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
        total = 0
        for used, size, name in sorted(entries, reverse=True):
            total += size
            abandoned = DRAFT in name and time.time() - used > _DRAFT_SECONDS
            if abandoned or total > self.limit_bytes:
                with contextlib.suppress(OSError):
                    (self.folder / name).unlink()


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


def _checksum(key: str, payload: bytes) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(payload)
    return checksum.digest()
