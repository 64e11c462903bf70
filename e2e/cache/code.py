"""Digests of the packages that this process has loaded, by the content of their files."""

import functools
import importlib.util
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from e2e.authoring.neighbours import NEIGHBOURS
from e2e.cache.distributions import installed_with
from e2e.cache.fingerprint import Contents, contents, usual_memory
from e2e.cache.store import Store, key_of

Manifest = Mapping[str, str | Mapping[str, str]]
"""For each top-level package its digest, or the digests of those of its files that count."""


class _Package(NamedTuple):
    digest: str
    parts: Mapping[str, tuple[str, str]]
    """The path and digest of each Python file; under "", one digest for all other files."""


class Code:
    """Made before the imports that it is to speak for."""

    def __init__(self, store: Store) -> None:
        # By path, since one distribution may have several of the packages.
        self._contents = functools.cache(
            functools.partial(contents, memory=usual_memory() or store)
        )
        self._started = time.time_ns()
        self._packages = functools.cache(self._read)
        self._loaded: tuple[object, set[str]] = (None, set())

    def loaded(self) -> set[str]:
        """The top-level packages and modules that are imported, but for Python's own."""
        if self._loaded[0] != (now := (len(sys.modules), NEIGHBOURS.entered)):
            names = {name.partition(".")[0] for name in list(sys.modules)}
            names -= {"__main__", "__mp_main__", *sys.stdlib_module_names}
            self._loaded = now, {name for name in names if _homes(name)}
        return self._loaded[1]

    def digests(self, packages: Iterable[str]) -> dict[str, str] | None:
        """None if one is not found, or has changed since this process may have read it."""
        digests = {name: self._packages(_homes(name)).digest for name in sorted(packages)}
        return digests if all(digests.values()) else None

    def part_of(self, package: str, sources: Collection[str]) -> dict[str, str]:
        """The digests of these of a package's Python files, and of all its other files."""
        parts = self._packages(_homes(package)).parts
        return {
            name: digest for name, (path, digest) in parts.items() if path in sources or not name
        }

    def unchanged(self, manifest: Manifest) -> bool:
        for package, wanted in manifest.items():
            digest, parts = self._packages(_homes(package))
            if isinstance(wanted, str):
                if digest != wanted:
                    return False
            elif any(parts.get(name, ("", ""))[1] != each for name, each in wanted.items()):
                return False
        return True

    def _read(self, homes: tuple[str, ...]) -> _Package:
        """Without a digest, if its files cannot be read or are newer than this process."""
        files: Contents = {}
        try:
            for number, home in enumerate(homes):
                for path in installed_with(Path(home)):
                    found = self._contents(path)
                    files |= {f"{number}/{name}": each for name, each in found.items()}
        except OSError:
            return _Package("", {})
        if not homes or any(file.status.st_ctime_ns >= self._started for file, _ in files.values()):
            return _Package("", {})
        digests = [(name, digest) for name, (_, digest) in files.items()]
        parts = {
            name: (f.path, digest) for name, (f, digest) in files.items() if name.endswith(".py")
        }
        if any(Path(home).is_dir() for home in homes):
            parts[""] = "", key_of([each for each in digests if each[0] not in parts])
        return _Package(key_of(digests), parts)


def _homes(package: str) -> tuple[str, ...]:
    """The folders of a package (a namespace package has several), or the file of a module."""
    if (module := sys.modules.get(package)) is not None:
        names = getattr(module, "__dict__", {})
        homes = names.get("__path__") or [names.get("__file__")]
    elif spec := importlib.util.find_spec(package):
        homes = spec.submodule_search_locations or [spec.origin]
    else:
        return ()
    return tuple(home for home in homes if isinstance(home, str) and Path(home).exists())
