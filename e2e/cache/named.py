"""The files that flags and environment variables name, and those that they name in turn."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from e2e.cache.hashing import files_under

_SEPARATORS = re.compile(r"""[\s=,;:@(){}<>\[\]'"]+""")
_QUOTED = re.compile(r'"([^"\n]+)"|\'([^\'\n]+)\'')
_MOST_FILES = 200
_MOST_BYTES = 2**20


@dataclass
class Named:
    states: dict[str, object] = field(default_factory=dict)
    """For each path, something that changes whenever its content does."""
    complete: bool = True
    """False if there was more than can be followed."""

    def follow(self, texts: Iterable[str]) -> "Named":
        waiting = existing(texts)
        while waiting:
            if (path := waiting.pop()) in self.states:
                continue
            if len(self.states) == _MOST_FILES:
                self.complete = False
                break
            self.states[path] = None
            try:
                if Path(path).is_dir():
                    self._add_folder(path)
                elif Path(path).is_file():
                    waiting += self._add_file(Path(path))
            except OSError:  # What we cannot read, no compiler in this process can.
                continue
        return self

    def _add_folder(self, path: str) -> None:
        holds_outputs = Path.cwd().is_relative_to(Path(path).resolve())
        files = [] if holds_outputs else [*itertools.islice(files_under(path), _MOST_FILES + 1)]
        if holds_outputs or len(files) > _MOST_FILES:
            self.complete = False
        else:
            self.states[path] = [file.stamp for file in files]

    def _add_file(self, path: Path) -> list[str]:
        """Returns the paths that it names."""
        (file,) = files_under(str(path))
        with path.open("rb") as stream:  # By its size: a file of /proc may never end.
            data = stream.read(min(file.status.st_size, _MOST_BYTES))
        whole = file.status.st_size <= _MOST_BYTES
        self.states[str(path)] = hashlib.sha256(data).hexdigest() if whole else file.stamp
        if b"\0" in data:
            return []
        self.complete &= whole
        text = os.fsdecode(data)
        texts = [*map(str.strip, text.splitlines()), *map("".join, _QUOTED.findall(text))]
        return existing(texts, str(path.parent))


def existing(texts: Iterable[str], beside: str = "") -> list[str]:
    """Those parts of the texts that are paths, from the current folder or from `beside`."""
    words = {word for text in texts for word in _words(text) if word}
    if beside:  # In a file, a word of only slashes and dots is a comment or an operator.
        words = {word for word in words if re.search(r"\w", word)}
        words |= {os.path.join(beside, word) for word in words}  # noqa: PTH118
    return sorted({os.path.abspath(word) for word in words if os.path.exists(word)})  # noqa: PTH100, PTH110


def _words(text: str) -> Iterator[str]:
    """Each part of a flag that could be a path: `--library=my lib.bc`, `--pass{spec=a.mlir}`."""
    parts = _SEPARATORS.split(text)
    yield from (text, text.partition("=")[2].strip(), *parts)
    yield from (each[2:] for each in (text, *parts) if re.match(r"-\w", each))
