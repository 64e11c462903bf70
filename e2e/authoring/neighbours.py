"""A case file imports the modules of its own folder, whatever other folders are in the run.

Python has one module for a name. So when two folders both have a `helper`, the modules of one are
put aside while the cases of the other are imported or run.
"""

import functools
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_INSTALLED = {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}


class Neighbours:
    """An import finder, which prefers the entered folder to the user's other folders."""

    def __init__(self) -> None:
        self.entered: Path | None = None
        self.shared = {"e2e"}
        """Top-level modules that are the same for all cases."""
        self._folders: set[Path] = set()
        self._aside: dict[tuple[Path, str], dict[str, ModuleType]] = {}

    def enter(self, folder: Path) -> None:
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # Last, so that it hides no installed package.
        if self not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        if folder == self.entered:
            return
        self.entered = folder
        self._folders |= {folder, Path.cwd().resolve()} - _INSTALLED
        held = {
            name: home
            for name, module in list(sys.modules.items())
            if "." not in name
            and (home := _folder_of(getattr(module, "__dict__", {}).get("__spec__")))
            and home in self._folders
        }
        for name in {*held, *(name for _, name in self._aside)} - self.shared:
            wanted = _folder_of(self.find_spec(name) or PathFinder.find_spec(name))
            if wanted not in self._folders or wanted == held.get(name):
                continue
            if name in held:
                inner = [each for each in sys.modules if each.partition(".")[0] == name]
                self._aside[held[name], name] = {each: sys.modules.pop(each) for each in inner}
            sys.modules.update(self._aside.pop((wanted, name), {}))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None or name in self.shared or self.entered not in self._folders:
            return None
        own = PathFinder.find_spec(name, [str(self.entered)])
        usual = own and PathFinder.find_spec(name)
        if not (own and usual) or _folder_of(usual) not in self._folders - {self.entered}:
            return None
        if not own.has_location:  # A folder without `__init__.py`, which may hold only data.
            if not any((home := self.entered / name).rglob("*.py")):
                return None
            others = () if usual.has_location else usual.submodule_search_locations or ()
            own.submodule_search_locations = [str(home), *others]
        return own


def _folder_of(spec: ModuleSpec | None) -> Path | None:
    """The entry of the import path that a top-level module comes from."""
    if not isinstance(spec, ModuleSpec):
        return None
    places = spec.submodule_search_locations or ([spec.origin or ""] if spec.has_location else [])
    return next((_parent(place) for place in places if place), None)


@functools.cache
def _parent(path: str) -> Path:
    return Path(path).parent.resolve()


NEIGHBOURS = Neighbours()
