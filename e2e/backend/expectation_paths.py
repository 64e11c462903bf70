"""Where a backend's expectations are kept."""

from collections.abc import Callable
from pathlib import Path

from e2e.backend.discovery import BackendRef
from e2e.config import Config, read_text
from e2e.errors import UserError
from e2e.results.expectations import Expectations
from e2e.results.expectations_file import parse_expectations

OWN_FOLDER = Path("expectations")


def expectations_file(
    backend: BackendRef, chosen: Path | None, config: Config, catalogue: bool
) -> Path:
    """The backend's file, which need not exist. Shipped files speak only of the catalogue."""
    shipped = backend.shipped_expectations() if catalogue else None
    if shipped is not None and not (backend.shipped and shipped.is_dir()):
        shipped = None
    folder = chosen or config.expectations or shipped or OWN_FOLDER
    if folder.is_file():
        raise UserError(f"{folder} is a file; expectations are a folder of BACKEND.toml files")
    return folder / f"{file_name(backend.name)}.toml"


def stored_text(path: Path) -> str | None:
    return read_text(path) if path.exists() else None


def read_expectations(
    backend: BackendRef,
    chosen: Path | None,
    config: Config,
    catalogue: bool,
    text_of: Callable[[Path], str | None] = stored_text,
) -> Expectations:
    """A variant goes by those of its base, but for what a file of its own says."""
    path = expectations_file(backend, chosen, config, catalogue)
    own = None if (text := text_of(path)) is None else parse_expectations(text, path)
    if own and not own.overlay:
        return own
    base = backend.parent
    inherited = read_expectations(base, chosen, config, catalogue, text_of) if base else None
    return own.over(inherited) if own else inherited or Expectations()


def file_name(backend: str) -> str:
    """What stands for a backend in the names of files. Windows and CI's archives refuse a colon."""
    return backend.replace(":", "-")
