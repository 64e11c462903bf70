"""One command at a time for a file or a folder that it writes.

The lock is on the thing itself. A lock file beside it would be litter, or could be a user's file.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from e2e.errors import UserError
from e2e.files import naming


@contextlib.contextmanager
def locked(path: Path, *, folder: bool = False, wait: bool = False) -> Iterator[None]:
    """What has to be made for this goes again, if it is still empty at the end."""
    real = Path(os.path.realpath(path))
    made = [each for each in (real, *real.parents) if not each.exists()]
    with contextlib.ExitStack() as stack:
        with naming(path):
            try:
                while not _lock(real, folder, wait, stack):
                    stack.close()
            except BlockingIOError:
                raise UserError(
                    f"another command is writing {path}: wait for it, or write elsewhere"
                ) from None
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                for each in made:
                    if each.is_dir():
                        each.rmdir()
                    elif not each.stat().st_size:
                        each.unlink()


def _lock(path: Path, folder: bool, wait: bool, stack: contextlib.ExitStack) -> bool:
    """False if the holder before has replaced or removed it meanwhile."""
    (path if folder else path.parent).mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR | os.O_CREAT, 0o666)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
