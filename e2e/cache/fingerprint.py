"""A short name for the content of a package or a wheel."""

from collections.abc import Iterable
from pathlib import Path

from e2e.cache.hashing import file_digests, files_under
from e2e.cache.store import Store, key_of

# Runs keep the store within the user's limit; these few entries must not prune it further.
_NO_LIMIT_GB = 2**20


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest of the files at or under `paths`, equal for a copy of them anywhere else."""
    memory, contents = Store.open(None, _NO_LIMIT_GB), []
    for path in sorted((path.absolute() for path in paths), key=lambda path: path.name):
        digests = file_digests(files_under(str(path)), memory, ("all files", str(path)))
        contents += [(path.name + file[len(str(path)) :], each) for file, each in digests.items()]
    return key_of(contents)[:12]
