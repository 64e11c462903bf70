"""Digests of files by their content, which tell apart two builds that carry one version."""

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from e2e.cache.store import Store, key_of

# File times are coarse: a file this young could be written again without a change of time.
_SETTLED_NS = 2 * 10**9


class File(NamedTuple):
    path: str
    status: os.stat_result


def files_under(path: str, skip: Callable[[str], bool] = lambda name: False) -> Iterator[File]:
    """Follows links, as a CMake build links to its sources, and leaves out Python's caches."""
    seen = set()

    def walk(path: str) -> Iterator[File]:
        with contextlib.suppress(OSError):  # A broken link, or a folder that cannot be read.
            status = os.stat(path)  # noqa: PTH116 (pathlib would double the time)
            if stat.S_ISREG(status.st_mode):
                yield File(path, status)
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                for child in sorted(os.listdir(path)):  # noqa: PTH208
                    if child != "__pycache__" and not skip(child):
                        yield from walk(f"{path}{os.sep}{child}")

    return walk(path)


def is_code(file: File) -> bool:
    """Python files, libraries and programs."""
    name = file.path.rpartition(os.sep)[2]
    executable = bool(file.status.st_mode & stat.S_IXUSR)
    return name.endswith((".py", ".dylib")) or ".so" in name or executable


def file_digests(files: Iterable[File], memory: Store | None, label: object) -> dict[str, str]:
    """By path. Reading torch takes seconds, so `memory` keeps them under `label`.

    A file is read again only once its size or one of its times has changed.
    """
    key = key_of("digests", label)
    known = json.loads((memory and memory.read(key)) or "{}")
    digests, settled = {}, {}
    for path, status in files:
        # `cp -p` and archives restore the modification time; nothing restores the change time.
        stamp = f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        digests[path] = known.get(stamp) or _read(path)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            settled[stamp] = digests[path]
    if memory and settled != known:
        memory.write(key, json.dumps(settled).encode())
    return digests


def _read(path: str) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
