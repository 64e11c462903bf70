"""Writing a file so that no reader ever sees a part of it."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

DRAFT = ".draft"
"""In the name of what a killed writer leaves behind."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends well.

    A file that is replaced keeps its mode, and a link stays a link.
    """
    name, path = path.name, Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        raise OSError(f"cannot replace {path}: it is not an ordinary file")
    # With the same suffix, which may choose the format.
    draft = path.with_name(f"{DRAFT}-{secrets.token_hex(6)}-{name}")
    try:
        yield draft
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
