"""A job: the folder of one compiled program in a bundle, and how its commands ended elsewhere."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from e2e.errors import HarnessError
from e2e.files import digest_of, naming
from e2e.isolation.output import read_output

INDEX, _ENDED = "job.json", "ended"
LAYERS = "-layers"
"""After the name of a test's job, for that of its program that also returns the layers."""
TIMED_OUT = "late"
_DID_NOT_START = ("126", "127")


class Index(msgspec.Struct):
    program: str
    """A digest of the program and of all its inputs."""
    irs: list[str]
    functions: list[str]
    """That of each call."""
    steps: int
    files: dict[str, str]
    """The digest of each."""


@dataclass(frozen=True)
class Ending:
    printed: Sequence[str]
    """By each step that ended well."""
    status: str
    """Of the last step that was run, as a shell gives it, or `TIMED_OUT`."""
    complaint: str


@dataclass(frozen=True)
class Job:
    folder: Path

    def write(
        self, program: str, irs: list[str], functions: list[str], commands: Sequence[Sequence[str]]
    ) -> None:
        """The index comes last: a folder without one is no job."""
        with naming(self.folder):
            for step, (_, *words) in enumerate(commands, 1):
                (self.folder / f"{step}.sh").write_text(f'exec "$@" {shlex.join(words)}\n', "utf-8")
            index = Index(program, irs, functions, len(commands), self._digests())
            (self.folder / INDEX).write_bytes(msgspec.json.encode(index))

    def exists(self) -> bool:
        return (self.folder / INDEX).is_file()

    def index(self) -> Index:
        return msgspec.json.decode((self.folder / INDEX).read_bytes(), type=Index)

    def check(self, digest: str) -> None:
        """That its files are still those that were written with an index of that digest."""
        whole = self.exists() and digest_of(self.folder / INDEX) == digest
        if not whole or self._digests(written := self.index().files) != written:
            raise HarnessError(f"the files in {self.folder} are not those of this bundle")

    def ending(self) -> Ending:
        marker = self.folder / _ENDED
        words = marker.read_text("utf-8", "replace").split() if marker.is_file() else []
        if len(words) != 3 or not words[1].isdecimal():
            raise HarnessError("it has not been run: run the bundle's run.sh, and bring all back")
        name, step, status = words[0], int(words[1]), words[2]
        if name != "/".join(self.folder.parts[-2:]):
            raise HarnessError(f"what is in {self.folder} comes from another bundle or test")
        complaint = read_output(self.folder / f"{step}.stderr")
        if status in _DID_NOT_START or (status == "0" and step != self.index().steps):
            raise HarnessError(f"it has not been run to its end: {complaint.strip()}")
        good = range(1, step + (status == "0"))
        printed = [(self.folder / f"{n}.stdout").read_text("utf-8", "replace") for n in good]
        return Ending(printed, status, complaint)

    def _digests(self, names: Mapping[str, str] | None = None) -> dict[str, str]:
        files = self.folder.iterdir() if names is None else map(self.folder.joinpath, names)
        return {file.name: digest_of(file) for file in files if file.is_file()}
