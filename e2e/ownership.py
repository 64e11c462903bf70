"""The one rule for what commands write: we replace or remove only what we wrote.

A file is known to be ours in one of two ways. Results, reports and pages show it by their content.
What a backend wrote may hold anything, so its folder has a list of those files with their digests.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.files import digest_of, naming, replacing, write_text
from e2e.locks import locked

LIST = ".e2e-files.json"
_ABOUT = "torch-e2e wrote these files, and removes those that have not changed since."
_SPARE = "e2e-"
_HEAD_BYTES = 20_000


@dataclass(frozen=True)
class FileKind:
    """A kind of file that shows by its content that it is ours."""

    otherwise: str
    """What is said of another file, such as "is not a results file"."""
    recognises: Callable[[Path], bool]

    def owns(self, path: Path) -> bool:
        return path.is_file() and self.recognises(path)

    def check(self, path: Path) -> None:
        """Refuse a path that holds something else. A device or a pipe has nothing to lose."""
        if path.is_dir():
            raise UserError(f"cannot write {path}: it is a folder")
        if path.suffix == ".py" or (path.is_file() and not self.recognises(path)):
            raise UserError(
                f"{path} {self.otherwise}, so it is not overwritten: move it, or name another"
            )

    @contextlib.contextmanager
    def claimed(self, path: Path) -> Iterator[None]:
        """Check the path, and refuse it to other commands until the block ends."""
        self.check(path)
        with locked(path) if path.is_file() or not path.exists() else contextlib.nullcontext():
            yield

    def empty(self, path: Path) -> None:
        """So that an earlier file is not taken for this command's. A link stays a link."""
        self.check(path)
        if path.is_file():
            with naming(path):
                os.truncate(path, 0)

    def remove(self, path: Path) -> None:
        if self.owns(path) and not path.is_symlink():
            path.unlink()

    def place(self, path: Path) -> Path:
        """For a name of our own choice: `path`, or if that is taken, the same with a number."""
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        names = itertools.chain([path], numbered)
        return next(each for each in names if self.owns(each) or not os.path.lexists(each))


def starts_with(pattern: str) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as stream:
            return bool(re.match(pattern.encode(), stream.read(_HEAD_BYTES)))

    return matches


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """For `-o`. All that is in the folder when the block ends is this command's."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; -o takes a new or empty folder")
    home = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not home.is_dir():
        raise UserError(f"cannot make {folder}: {home} is a file")
    if not os.access(home, os.W_OK):
        raise UserError(f"cannot write to {home}")
    with locked(folder, folder=True):
        if any(folder.iterdir()):
            raise UserError(f"{folder} is not empty; -o takes a new or empty folder")
        yield


def keep(files: Iterable[Path], source: Path, folder: Path) -> Path:
    """Copy files from below `source` to `folder`, for `clear` to remove. Gives where they are.

    If one of their names is taken there, they all go to a numbered folder inside it.
    """
    names = {str(file.relative_to(source)): file for file in files if file.name != LIST}
    spares = (folder / f"{_SPARE}{number}" for number in itertools.count(2))
    with locked(folder, folder=True, wait=True):
        place = next(each for each in itertools.chain([folder], spares) if _has_room(each, names))
        listed = (_listed(place) or {}) | {name: digest_of(file) for name, file in names.items()}
        # The list comes first, so that a killed command leaves nothing that is not on it.
        content = {"about": _ABOUT, "folder": _identity(place), "files": listed}
        write_text(place / LIST, json.dumps(content, indent=1) + "\n")
        for name, file in names.items():
            with replacing(place / name) as draft:
                shutil.copyfile(file, draft)
    return place


def clear(folder: Path, *, parent: bool = False) -> None:
    """Remove what `keep` put there and nobody has changed, and the folders that this empties.

    `parent` says that the folder above may go too.
    """
    emptied = []
    for place in [*folder.glob(f"{_SPARE}*"), folder]:
        if (listed := _listed(place)) is None:
            continue
        for name, digest in listed.items():
            file = place / name
            direct = os.path.realpath(file) == str(place.resolve() / name)
            if direct and file.is_file() and digest_of(file) == digest:
                file.unlink(missing_ok=True)
                emptied += [place / parent for parent in Path(name).parents]
        (place / LIST).unlink(missing_ok=True)
        emptied += [place, folder.parent] if parent else [place]
    for each in sorted(set(emptied), reverse=True):
        with contextlib.suppress(OSError):
            each.rmdir()


def _has_room(folder: Path, names: Iterable[str]) -> bool:
    if os.path.lexists(folder / LIST) and _listed(folder) is None:
        return False
    parents = {folder / parent for name in names for parent in Path(name).parents}
    blocked = any(os.path.lexists(each) and not each.is_dir() for each in parents)
    return not blocked and not any(os.path.lexists(folder / name) for name in names)


def _listed(folder: Path) -> dict[str, str] | None:
    """None without a list of ours. A folder that was copied under another name is the user's."""
    try:
        content = json.loads((folder / LIST).read_bytes())
        ours = (content["about"], content["folder"]) == (_ABOUT, _identity(folder))
        files = {name: str(digest) for name, digest in content["files"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return files if ours and not any(Path(name).is_absolute() for name in files) else None


def _identity(folder: Path) -> str:
    return "/".join(folder.parts[-2:])
