"""What is known of cases outside the worker, where torch is not imported."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.isolation import upstream
from e2e.results.records import TIERS

CATALOGUE = Path(__file__).resolve().parents[1] / "cases"
DATABASES = CATALOGUE / "databases"
DATABASE_PREFIXES = ("OpDb_", "ModuleDb_", "OptimDb_")
CHECKPOINT = "checkpoint"


@dataclass(frozen=True)
class CaseInfo:
    name: str
    file: Path
    """Importing it registers the case."""
    line: int
    tier: str
    tags: Sequence[str]
    timeout_seconds: float
    source: str
    operator: str = ""
    direction: str = ""

    @property
    def in_catalogue(self) -> bool:
        return self.file.is_relative_to(CATALOGUE)

    @property
    def area(self) -> str:
        if upstream.is_upstream(self.file):
            return "upstream"
        in_area = self.in_catalogue and self.file.parent != DATABASES
        return self.file.parent.name if in_area else self.file.stem

    @property
    def downloads(self) -> bool:
        """Whether it is one of the catalogue's real checkpoints, which run only if asked for."""
        return self.in_catalogue and CHECKPOINT in self.tags

    def in_tier(self, tier: str) -> bool:
        return TIERS.index(self.tier) <= TIERS.index(tier)


def case_files(paths: Iterable[Path], tier: str = "default") -> list[Path]:
    """The files given, and the Python files in the folders given, but for private ones.

    PyTorch's databases are slow to import, so only the full tier looks into their folder.
    """
    files = []
    for path in paths:
        if path.is_dir():
            found = [file for file in sorted(path.rglob("*.py")) if _public(file, path)]
            files += [f for f in found if tier == "full" or f.resolve().parent != DATABASES]
        elif not path.exists():
            raise UserError(f"no such case file or folder: {path}")
        elif path.suffix != ".py":
            raise UserError(f"{path} is not a Python file")
        else:
            files.append(path)
    return list(dict.fromkeys(file.resolve() for file in files))


def case_named(name: str, cases: Sequence[CaseInfo], file: Path | None = None) -> CaseInfo:
    by_name = {case.name: case for case in cases}
    if name in by_name:
        return by_name[name]
    hint = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(name, by_name, 1))
    if name.startswith(DATABASE_PREFIXES) and not any(c.file.parent == DATABASES for c in cases):
        hint = "; PyTorch's databases need --tier full"
    raise UserError(f"there is no case {name}{f' in {file}' if file else ''}{hint}")


def without_cases(
    named: Iterable[Path], cases: Sequence[CaseInfo], skipped: Iterable[Path], tier: str
) -> Iterator[str]:
    """A warning for each file or folder that was named and adds nothing to the run."""
    anywhere = {case.file for case in cases}
    fine = {case.file for case in cases if case.in_tier(tier)} | set(skipped)
    for path in dict.fromkeys(path.resolve() for path in named):
        if not any(file.is_relative_to(path) for file in fine):
            higher = any(file.is_relative_to(path) for file in anywhere)
            yield f"warning: {path} registers no case{f' of the {tier} tier' * higher}"


def slow_imports(files: Sequence[Path]) -> list[str]:
    """The modules behind `files` that take seconds, which each new worker would pay again."""
    modules = [f"e2e.cases.databases.{file.stem}" for file in files if file.parent == DATABASES]
    return ["torchvision", *modules] if any(map(upstream.is_upstream, files)) else modules


def _public(file: Path, root: Path) -> bool:
    inner = file.relative_to(root)
    return not (
        any(part.startswith(("_", ".")) for part in inner.parts)
        or file.name in ("conftest.py", "setup.py")
        or any((root / folder / "pyvenv.cfg").exists() for folder in inner.parents)
    )
