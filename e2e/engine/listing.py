"""What is known of cases outside the worker, where torch is not imported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.errors import UserError
from e2e.results.records import TIERS

CATALOGUE = Path(__file__).resolve().parents[1] / "cases"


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

    @property
    def in_catalogue(self) -> bool:
        return self.file.is_relative_to(CATALOGUE)

    @property
    def area(self) -> str:
        return self.file.parent.name if self.in_catalogue else self.file.stem

    def in_tier(self, tier: str) -> bool:
        return TIERS.index(self.tier) <= TIERS.index(tier)


def case_files(paths: Iterable[Path]) -> list[Path]:
    """The files given, and the Python files in the folders given, but for private ones."""
    files = []
    for path in paths:
        if path.is_dir():
            files += [file for file in sorted(path.rglob("*.py")) if _public(file, path)]
        elif not path.exists():
            raise UserError(f"no such case file or folder: {path}")
        elif path.suffix != ".py":
            raise UserError(f"{path} is not a Python file")
        else:
            files.append(path)
    return list(dict.fromkeys(file.resolve() for file in files))


def _public(file: Path, root: Path) -> bool:
    inner = file.relative_to(root)
    return not (
        any(part.startswith(("_", ".")) for part in inner.parts)
        or file.name in ("conftest.py", "setup.py")
        or any((root / folder / "pyvenv.cfg").exists() for folder in inner.parents)
    )
