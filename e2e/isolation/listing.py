"""What is known of cases outside the worker, where torch is not imported."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.isolation import upstream
from e2e.results.patterns import SWEEP
from e2e.results.records import TIERS, Result

CATALOGUE = Path(__file__).resolve().parents[1] / "cases"
DATABASES = CATALOGUE / "databases"
SWEEP_AREA = CATALOGUE / "sweep"
_PREFIXES = {"op_db": "OpDb_", "module_db": "ModuleDb_", "optim_db": "OptimDb_"}
DATABASE_PREFIXES = tuple(_PREFIXES.values())
ONNX_PREFIXES = ONNX_NODES, ONNX_SWEEP = "OnnxNode.", f"{SWEEP}onnx_"
GENERATED_PREFIXES = (*DATABASE_PREFIXES, ONNX_NODES, SWEEP)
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
    recipe: str = ""
    program: str = ""
    pack: str = ""
    onnx: bool = False
    family: str = ""
    """The prefix of the family that makes it, if one does."""
    family_size: int = 0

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


@dataclass(frozen=True)
class Wanted:
    """What a listing is for, so that it makes only the families of cases that may be chosen."""

    names: Sequence[str] = DATABASE_PREFIXES
    """A family is made if it may have a name that starts with one of these."""
    keyword: str = ""
    """The expression of `-k`."""
    other_words: str = ""
    """What that may match in any test, such as the backend's name."""
    operators: Sequence[str] = ()
    """If any, only the cases that reach one of them are listed."""
    onnx: bool = True
    """Whether families of ONNX models are of any use."""

    def needs(self, file: Path) -> bool:
        """Each of PyTorch's databases takes seconds to import."""
        return file.parent != DATABASES or self._may_start_with(_PREFIXES.get(file.stem, ""))

    def _may_start_with(self, prefix: str) -> bool:
        return any(name.startswith(prefix) or prefix.startswith(name) for name in self.names)

    def may_be_in(self, prefix: str, words: str) -> bool:
        if not self._may_start_with(prefix):
            return False
        text, keyword = f"{prefix} {words} {self.other_words}".lower(), self.keyword.lower()

        def may_hold(term: str) -> bool:
            parts = re.findall("[a-z]+", term)
            return "not" in term.split() or all(part in text for part in parts)

        clauses = (re.split(r"\sand\s", clause) for clause in re.split(r"\sor\s", keyword))
        return "(" in keyword or any(all(map(may_hold, terms)) for terms in clauses)


@dataclass(frozen=True)
class Way:
    """Another way to run a case than the usual one."""

    kind: str
    """A subclass of `CaseRun` as `module:name`, which takes the folder as its first argument."""
    folder: Path


@dataclass(frozen=True)
class Packed:
    """How a pack of programs ended."""

    results: Sequence[Result] = ()
    """Of the calls that were judged. Any other is to be run alone."""
    failure: Result | None = None
    """What stopped them all."""
    suspect: int | None = None
    """The program that its diagnostics name."""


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
        elif path.suffix != ".py" and not is_model(path):
            raise UserError(f"{path} is not a Python file, an ONNX model or a .pt2 program")
        else:
            files.append(path)
    return list(dict.fromkeys(map(resolved, files)))


def resolved(path: Path) -> Path:
    """A model keeps its own name and neighbours: in a download cache it is a link to a digest."""
    return path.parent.resolve() / path.name if is_model(path) else path.resolve()


def is_onnx(file: Path) -> bool:
    return file.suffix.lower() == ".onnx"


def is_model(file: Path) -> bool:
    """Whether the file itself is a case."""
    return file.suffix.lower() in (".onnx", ".pt2")


def name_of_model(file: Path) -> str:
    return re.sub(r"^\W|[^\w.+-]", "_", file.stem)


def case_named(name: str, cases: Sequence[CaseInfo], file: Path | None = None) -> CaseInfo:
    by_name = {case.name: case for case in cases}
    if name in by_name:
        return by_name[name]
    hint = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(name, by_name, 1))
    if name.startswith(DATABASE_PREFIXES) and not any(c.file.parent == DATABASES for c in cases):
        hint = "; PyTorch's databases need --tier full, with which `e2e list` prints their names"
    raise UserError(f"there is no case {name}{f' in {file}' if file else ''}{hint}")


def without_cases(
    named: Iterable[Path], cases: Sequence[CaseInfo], skipped: Iterable[Path], tier: str
) -> Iterator[str]:
    """A warning for each file or folder that was named and adds nothing to the run."""
    anywhere = {case.file for case in cases}
    fine = {case.file for case in cases if case.in_tier(tier)} | set(skipped)
    for path in dict.fromkeys(map(resolved, named)):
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
