"""Where a backend's expectations are kept."""

from pathlib import Path

from e2e.backend.discovery import BackendRef
from e2e.config import Config
from e2e.errors import UserError
from e2e.results.expectations import Expectations, load_expectations

OWN_FOLDER = Path("expectations")


def expectations_file(
    backend: BackendRef, chosen: Path | None, config: Config, catalogue: bool
) -> Path:
    """The backend's file, which need not exist. Shipped files speak only of the catalogue."""
    shipped = backend.shipped_expectations() if catalogue else None
    if shipped is not None and (backend.name != backend.base or not shipped.is_dir()):
        shipped = None
    folder = chosen or config.expectations or shipped or OWN_FOLDER
    if folder.is_file():
        raise UserError(f"{folder} is a file; expectations are a folder of BACKEND.toml files")
    return folder / f"{backend.name}.toml"


def source_file(backend: BackendRef, chosen: Path | None, config: Config, catalogue: bool) -> Path:
    """The file to read: a variant without one of its own goes by that of its base."""
    path = expectations_file(backend, chosen, config, catalogue)
    base = BackendRef(backend.base, backend.target, backend.base)
    return path if path.exists() else expectations_file(base, chosen, config, catalogue)


def read_expectations(
    backend: BackendRef, chosen: Path | None, config: Config, catalogue: bool
) -> Expectations:
    path = source_file(backend, chosen, config, catalogue)
    return load_expectations(path) if path.exists() else Expectations()
