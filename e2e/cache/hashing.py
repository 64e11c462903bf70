"""Digests of files by their content, which tell apart two builds that carry one version."""

import contextlib
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from e2e.cache.store import Store, key_of
from e2e.files import digest_of

# File times are coarse: a file this young could be written again without a change of time.
_SETTLED_NS = 2 * 10**9
_NEVER_READ = ("__pycache__", ".git")
_MARK_A_TOOLS_FOLDER = {"CACHEDIR.TAG", "pyvenv.cfg"}


class File(NamedTuple):
    path: str
    status: os.stat_result

    @property
    def stamp(self) -> str:
        """`cp -p` and archives restore the modification time; nothing restores the change time."""
        path, status = self
        return f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def files_under(top: str) -> Iterator[File]:
    """Follows links, as a CMake build links to its sources.

    Leaves out git's folder, the caches of Python and other tools, and virtual environments.
    """
    seen = set()

    def walk(path: str) -> Iterator[File]:
        with contextlib.suppress(OSError):  # A broken link, or a folder that cannot be read.
            status = os.stat(path)  # noqa: PTH116 (pathlib would double the time)
            if stat.S_ISREG(status.st_mode):
                yield File(path, status)
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                children = sorted(os.listdir(path))  # noqa: PTH208
                if path == top or _MARK_A_TOOLS_FOLDER.isdisjoint(children):
                    for child in children:
                        if child not in _NEVER_READ:
                            yield from walk(f"{path}{os.sep}{child}")

    return walk(top)


def file_digests(files: Iterable[File], memory: Store | None, label: object) -> dict[str, str]:
    """By path. Reading torch takes seconds, so `memory` keeps them under `label`.

    A file is read again only once its size or one of its times has changed.
    """
    key = key_of("digests", label)
    known = json.loads((memory and memory.read(key)) or "{}")
    digests, settled = {}, {}
    for file in files:
        (path, status), stamp = file, file.stamp
        digests[path] = known.get(stamp) or digest_of(path)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            settled[stamp] = digests[path]
    if memory and settled != known:
        memory.write(key, json.dumps(settled).encode())
    return digests
