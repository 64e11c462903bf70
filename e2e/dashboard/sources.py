"""Finding the results files of a history, and putting them in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.results.file import NewerFormat, read_header, read_run
from e2e.results.merge import moment
from e2e.results.records import Header

SUFFIXES = (".jsonl", ".json", ".gz")


@dataclass(frozen=True)
class LeftOut:
    """A file that is not part of the history, and why."""

    path: Path
    message: str

    @property
    def public_message(self) -> str:
        """The message without the folders of the machine that built the site."""
        return self.message.replace(str(self.path), self.path.name)


@dataclass(frozen=True)
class Source:
    path: Path
    header: Header


def find_sources(inputs: Sequence[Path]) -> tuple[list[Source], list[LeftOut]]:
    """The runs among files and folders, oldest first, and the files that are none."""
    candidates: list[Source] = []
    left_out: list[LeftOut] = []
    for path in {path.resolve(): path for given in inputs for path in _files(given)}.values():
        try:
            header = read_header(path)
        except NewerFormat:
            raise
        except UserError as error:
            left_out.append(LeftOut(path, str(error)))
            continue
        if header.shard and header.shard[1] != 1:
            shard = "/".join(map(str, header.shard))
            left_out.append(LeftOut(path, f"{path}: only shard {shard}; `e2e merge` joins shards"))
        else:
            candidates.append(Source(path, header))

    sources: list[Source] = []
    for source in sorted(candidates, key=lambda source: moment(source.header.started)):
        # Compared with its own copy, a run would show no regression.
        if original := next((other for other in sources if _same_run(other, source)), None):
            left_out.append(LeftOut(source.path, f"{source.path}: a copy of {original.path.name}"))
        else:
            sources.append(source)
    return sources, left_out


def _files(given: Path) -> Iterator[Path]:
    if not given.exists():
        raise UserError(f"{given}: no such file or folder")
    if not given.is_dir():
        yield given
        return
    for path in sorted(given.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(given).parts)
        if path.suffix in SUFFIXES and not hidden and not path.is_dir():
            yield path


def _same_run(one: Source, other: Source) -> bool:
    try:
        return one.header == other.header and read_run(one.path) == read_run(other.path)
    except UserError:
        return False  # The damage is reported when the file is read in full.
