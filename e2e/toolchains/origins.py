"""Which distributions this process has loaded, and from where.

Metadata cannot say: `iree` and `torch_mlir` are namespace packages, so each of their modules
comes from the first directory of the import path that has it.
"""

import importlib.metadata
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from packaging.utils import canonicalize_name

from e2e.cache.hashing import files_under
from e2e.toolchains.environment import HARNESS_PACKAGES

UNVERSIONED = "no version"
MODEL_LIBRARIES = ("transformers", "torchao")
"""Optional. Of the built-in cases, only the architectures use them."""
# What an environment loads at start-up to set itself up.
_START_UP = ("__editable__", "_distutils_hack", "_virtualenv")


@dataclass(frozen=True)
class Package:
    """A distribution, or a module that belongs to none, as a process loaded it."""

    version: str
    paths: list[str]
    """Its directories and files, in every place that some of it was loaded from."""
    overlaid: bool = False
    """Whether the overlay holds any of it."""
    strays: tuple[str, ...] = ()
    """Files loaded from elsewhere, although the overlay holds the package."""


class Origins:
    """Knows the distributions on the import path, by their roots.

    A root is a distribution's top directory or file, such as `torch_mlir`, or the one below
    where several share the top, such as `iree/compiler`.
    """

    def __init__(self, overlay: Path | None) -> None:
        self.overlay = overlay
        self._versions: dict[tuple[str, Path], str] = {}
        contents: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for distribution in importlib.metadata.distributions():
            if not distribution.metadata["Name"]:
                continue
            name = str(canonicalize_name(distribution.name))
            place = Path(str(distribution.locate_file(""))).absolute()
            self._versions[name, place] = distribution.version
            for line in (distribution.read_text("RECORD") or "").splitlines():
                parts = tuple(line.partition(",")[0].split("/")[:2])
                if "__pycache__" not in parts and _module_name(parts[0]).isidentifier():
                    contents[name].add(parts)
        tops: dict[str, set[str]] = defaultdict(set)
        for name, paths in contents.items():
            for parts in paths:
                tops[parts[0]].add(name)
        self._shared = {top for top, names in tops.items() if len(names) > 1}
        self._roots = {name: set(map(self._root, paths)) for name, paths in contents.items()}
        self._owners: dict[str, list[str]] = defaultdict(list)
        for name, roots in self._roots.items():
            for root in roots:
                self._owners[root].append(name)

    def loaded(self, declared: Iterable[str] = ()) -> dict[str, Package]:
        """What is imported now, and the `declared` distributions, which may be imported later."""
        files: dict[str, list[tuple[Path, Path]]] = defaultdict(list)
        roots: dict[str, set[str]] = defaultdict(set)
        for place, file in _imported_files():
            root = self._root(file.relative_to(place).parts)
            name = self._owner(root, place)
            files[name].append((place, file))
            roots[name] |= {root, *self._roots.get(name, ())}
        for name in {str(canonicalize_name(name)) for name in declared} - files.keys():
            # Beside the package of its own name, a wheel may have a `test` that nothing imports.
            own = self._roots.get(name, set())
            for root in own & {name.replace("-", "_")} or own:
                places = (Path(entry).absolute() for entry in sys.path)
                if first := next((place for place in places if _has_code(place / root)), None):
                    files[name].append((first, first / root))
                    roots[name] |= self._roots[name]
        return {name: self._package(name, roots[name], files[name]) for name in files}

    def _root(self, parts: tuple[str, ...]) -> str:
        return "/".join(parts[: 2 if parts[0] in self._shared else 1])

    def _owner(self, root: str, place: Path) -> str:
        owners = self._owners.get(root) or [_module_name(root).replace("/", ".")]
        return next((name for name in owners if (name, place) in self._versions), owners[0])

    def _package(self, name: str, roots: set[str], files: list[tuple[Path, Path]]) -> Package:
        places = {place for place, _ in files}
        paths = sorted(str(p / root) for p in places for root in roots if (p / root).exists())
        version = self._versions.get((name, files[0][0]), UNVERSIONED)
        overlay = self.overlay
        if overlay is None or not any(_has_code(overlay / root) for root in roots):
            return Package(version, paths)
        strays = [str(file) for place, file in files if place != overlay]
        return Package(version, paths, True, tuple(strays or _stray_libraries(overlay, roots)))


def _module_name(file_name: str) -> str:
    return file_name.partition(".")[0] if file_name.endswith((".py", ".so")) else file_name


def _has_code(path: Path) -> bool:
    return any(file.path.endswith((".py", ".so")) for file in files_under(str(path)))


def _imported_files() -> Iterator[tuple[Path, Path]]:
    """For each third-party module, the directory that it was imported from, and its file."""
    for name, module in list(sys.modules.items()):
        # Through `__dict__`, because lazy modules answer any attribute.
        location = getattr(module, "__dict__", {}).get("__file__")
        parts = tuple(name.split("."))
        if not isinstance(location, str) or parts[0] in sys.stdlib_module_names:
            continue
        if name.startswith(_START_UP) or parts[0] in HARNESS_PACKAGES:
            continue
        file = Path(location).absolute()
        stem = _module_name(file.name)
        dotted = file.parent if stem == "__init__" else file.parent / stem
        if dotted.parts[-len(parts) :] == parts:
            yield dotted.parents[len(parts) - 1], file


def _stray_libraries(overlay: Path, roots: set[str]) -> list[str]:
    """Shared libraries that a run path or LD_LIBRARY_PATH took from another copy."""
    process = psutil.Process()
    if not hasattr(process, "memory_maps"):
        return []
    own = {os.path.realpath(f.path) for root in roots for f in files_under(str(overlay / root))}
    names = {Path(path).name for path in own}
    return [
        region.path
        for region in process.memory_maps()
        if region.path not in own
        and Path(region.path).name in names
        and any(f"/{root}/" in region.path for root in roots)
    ]
