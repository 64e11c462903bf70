"""A file's digest and short name, and writing it so that no reader ever sees a part of it."""

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

DRAFT = ".draft"
"""In the name of what a killed writer leaves behind."""


class CannotWrite(OSError):
    """The message names the place, which the system's own error for a full disk does not."""


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """For a block that writes `path`."""
    try:
        yield
    except CannotWrite:
        raise
    except OSError as error:
        raise CannotWrite(f"cannot write {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends well.

    A file that is replaced keeps its mode, and a link stays a link.
    """
    real = Path(os.path.realpath(path))
    # With the same suffix, which may choose the format.
    draft = real.with_name(f"{DRAFT}-{secrets.token_hex(6)}-{path.name}")
    try:
        with naming(path):
            if real.exists() and not real.is_file():
                raise OSError("it is not an ordinary file")
            real.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(real, draft)
            draft.replace(real)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def digest_of(path: str | Path) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def shown(path: str | Path) -> str:
    """From the current folder, if it lies within that."""
    here = Path.cwd()
    return str(Path(path).relative_to(here) if Path(path).is_relative_to(here) else path)


def write_text(path: Path, text: str) -> None:
    """All of the text or none, unless `path` is a device or a pipe."""
    stream = path.exists() and not path.is_file()
    with naming(path), contextlib.nullcontext(path) if stream else replacing(path) as target:
        target.write_bytes(text.encode(errors="replace"))
