"""A short name for the content of a package or a wheel."""

from collections.abc import Iterable
from pathlib import Path

from e2e.cache.hashing import file_digests, files_under, is_code
from e2e.cache.store import Store, key_of

# Runs keep the store within the user's limit; these few entries must not prune it further.
_NO_LIMIT_GB = 2**20


def fingerprint(paths: Iterable[Path], only_code: bool = False) -> str:
    """A digest of the files at or under `paths`, equal for a copy of them anywhere else."""
    memory, contents = Store.open(None, _NO_LIMIT_GB), []
    for path in sorted((path.absolute() for path in paths), key=lambda path: path.name):
        files = (file for file in files_under(str(path)) if not only_code or is_code(file))
        digests = file_digests(files, memory, ("code" if only_code else "all files", str(path)))
        contents += [(path.name + file[len(str(path)) :], each) for file, each in digests.items()]
    return key_of(contents)[:12]
