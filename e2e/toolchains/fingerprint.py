"""Content fingerprints, which tell apart two builds that carry one version string."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from e2e.toolchains import cache

# File times are coarse: a file this young could be written again without a change of time.
_SETTLED_NS = 2 * 10**9


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest of the files at or under `paths`, equal for a copy of them anywhere else."""
    digest = hashlib.sha256()
    for path in sorted(paths, key=lambda path: path.name):
        for name, content in sorted(_hashes(path).items()):
            digest.update(os.fsencode(f"{name}\0{content}\n"))
    return digest.hexdigest()[:12]


def files_under(path: Path) -> Iterator[Path]:
    """Follows links, as a CMake build links to its sources, and leaves out Python's caches."""
    if path.is_file():
        yield path
    seen = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name != "__pycache__" and os.path.realpath(Path(folder, name)) not in seen
        )
        yield from (file for name in names if (file := Path(folder, name)).is_file())


def _hashes(path: Path) -> dict[str, str]:
    """Each file's hash. A file is read again only if its size or one of its times changed."""
    memory = cache.entry("hashes", str(path.absolute()))
    known = cache.recall(memory) or {}
    hashes, settled = {}, {}
    for file in files_under(path):
        name, status = file.relative_to(path.parent).as_posix(), file.stat()
        # `cp -p` and archives restore the modification time; nothing restores the change time.
        stamp = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        hashes[name] = known.get(stamp) or _read(file)
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            settled[stamp] = hashes[name]
    if settled != known:
        cache.remember(memory, settled)
    return hashes


def _read(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
