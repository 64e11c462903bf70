"""Digests of the code that this process has loaded, by the content of its files."""

import hashlib
import importlib.util
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from e2e.cache.store import Store, key_of

# Besides headers and bytecode, the gigabyte of GPU code that a CUDA build of torch imports.
_SKIPPED = ("__pycache__", "include", "libtorch_cuda.so", "libtorch_cuda_linalg.so")
_GPU_PACKAGES = ("cuda", "nvidia", "triton")


class Code:
    """Made before the imports that it is to speak for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._started = time.time_ns()
        self._digests: dict[str, str] = {}
        self._loaded: tuple[int, set[str]] = (0, set())

    def loaded(self) -> set[str]:
        """The top-level packages and modules that are imported, but for Python's own."""
        if self._loaded[0] != len(sys.modules):
            names = {name.partition(".")[0] for name in list(sys.modules)}
            names -= {"__main__", "__mp_main__", *_GPU_PACKAGES, *sys.stdlib_module_names}
            self._loaded = len(sys.modules), {name for name in names if _homes(name)}
        return self._loaded[1]

    def digests(self, packages: Iterable[str]) -> Mapping[str, str] | None:
        """None if one is not found, or has changed since this process may have read it."""
        digests = {}
        for package in sorted(packages):
            if package not in self._digests and (homes := _homes(package)):
                self._digests[package] = self._digest(homes)
            digests[package] = self._digests.get(package, "")
        return digests if all(digests.values()) else None

    def _digest(self, homes: list[str]) -> str:
        """Reading torch takes seconds, so a digest is remembered until a file's status changes."""
        try:
            files = [
                (os.path.relpath(path, home), path, status)
                for home in homes
                for path, status in _code_files(home, set())
            ]
            if any(status.st_ctime_ns >= self._started for *_, status in files):
                return ""
            stamps = [(p, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for _, p, s in files]
            key = key_of("files", stamps)
            if known := self._store.read(key):
                return known.decode()
            digest = key_of([(name, _file_digest(path)) for name, path, _ in files])
        except OSError:
            return ""
        self._store.write(key, digest.encode())
        return digest


def _homes(package: str) -> list[str]:
    """The folders of a package (a namespace package has several), or the file of a module."""
    if (module := sys.modules.get(package)) is not None:
        names = getattr(module, "__dict__", {})
        homes = names.get("__path__") or [names.get("__file__")]
    elif spec := importlib.util.find_spec(package):
        homes = spec.submodule_search_locations or [spec.origin]
    else:
        return []
    return [home for home in homes if isinstance(home, str) and Path(home).exists()]


def _code_files(path: str, seen: set[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    """Python files, libraries and programs. Links are followed: build folders are made of them."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return
    name = path.rpartition(os.sep)[2]
    if stat.S_ISREG(status.st_mode):
        if name.endswith((".py", ".dylib")) or ".so" in name or status.st_mode & stat.S_IXUSR:
            yield path, status
    elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
        seen.add((status.st_dev, status.st_ino))
        for child in sorted(os.listdir(path)):  # noqa: PTH208 (pathlib would double the time)
            if child not in _SKIPPED and not child.startswith("."):
                yield from _code_files(f"{path}{os.sep}{child}", seen)


def _file_digest(path: str) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
