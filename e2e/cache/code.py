"""Digests of the code that this process has loaded, by the content of its files."""

import importlib.util
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from e2e.cache.hashing import file_digests, files_under, is_code
from e2e.cache.store import Store, key_of

# Besides headers, the gigabyte of GPU code that a CUDA build of torch imports.
_SKIPPED = ("include", "libtorch_cuda.so", "libtorch_cuda_linalg.so")
_GPU_PACKAGES = ("cuda", "nvidia", "triton")

Manifest = Mapping[str, str | Mapping[str, str]]
"""For each top-level package its digest, or the digests of those of its files that count."""


class Code:
    """Made before the imports that it is to speak for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._started = time.time_ns()
        self._files: dict[str, dict[str, tuple[str, str]]] = {}
        self._digests: dict[str, str] = {}
        self._loaded: tuple[int, set[str]] = (0, set())

    def loaded(self) -> set[str]:
        """The top-level packages and modules that are imported, but for Python's own."""
        if self._loaded[0] != len(sys.modules):
            names = {name.partition(".")[0] for name in list(sys.modules)}
            names -= {"__main__", "__mp_main__", *_GPU_PACKAGES, *sys.stdlib_module_names}
            self._loaded = len(sys.modules), {name for name in names if _homes(name)}
        return self._loaded[1]

    def digests(self, packages: Iterable[str]) -> dict[str, str] | None:
        """None if one is not found, or has changed since this process may have read it."""
        digests = {package: self._digest(package) for package in sorted(packages)}
        return digests if all(digests.values()) else None

    def part_of(self, package: str, sources: Collection[str]) -> dict[str, str]:
        """The digests of a package's libraries and programs, and of these of its Python files."""
        self._digest(package)
        return {
            name: digest
            for name, (path, digest) in self._files.get(package, {}).items()
            if path in sources or not path.endswith(".py")
        }

    def unchanged(self, manifest: Manifest) -> bool:
        for package, wanted in manifest.items():
            if not (digest := self._digest(package)):
                return False
            files = self._files[package]
            if isinstance(wanted, str):
                if digest != wanted:
                    return False
            elif any(files.get(name, ("", ""))[1] != each for name, each in wanted.items()):
                return False
        return True

    def _digest(self, package: str) -> str:
        if package not in self._digests and (homes := _homes(package)):
            self._digests[package] = ""
            if (files := self._read(homes)) is not None:
                self._files[package] = files
                self._digests[package] = key_of([(name, d) for name, (_, d) in files.items()])
        return self._digests.get(package, "")

    def _read(self, homes: list[str]) -> dict[str, tuple[str, str]] | None:
        """The path and digest of each file, under a name that holds wherever the package is."""
        files = {
            f"{number}{file.path[len(home) :]}": file
            for number, home in enumerate(homes)
            for file in files_under(home, lambda name: name in _SKIPPED or name.startswith("."))
            if is_code(file)
        }
        if any(file.status.st_ctime_ns >= self._started for file in files.values()):
            return None
        try:
            digests = file_digests(files.values(), self._store, ("code", homes))
        except OSError:
            return None
        return {name: (file.path, digests[file.path]) for name, file in files.items()}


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
