"""Writing a file so that no reader ever sees a part of it."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

DRAFT = ".draft"
"""In the name of what a killed writer leaves behind."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends well."""
    # With the same suffix, which may choose the format.
    draft = path.with_name(f"{DRAFT}-{secrets.token_hex(6)}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
