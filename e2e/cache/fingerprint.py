"""What a package or a wheel consists of. The cache, the gate and versions all go by this."""

import re
from collections.abc import Iterable
from pathlib import Path

from e2e.cache.hashing import File, file_digests, files_under
from e2e.cache.store import Store, key_of

# Runs keep the store within the user's limit; these few entries must not prune it further.
_NO_LIMIT_GB = 2**20
# A backend ships these for the harness to read, and `e2e update` rewrites them.
_EXPECTATIONS = re.compile(r"/expectations/.*\.toml$")

Contents = dict[str, tuple[File, str]]
"""Each file and its digest, under a name that holds wherever the package is."""


def contents(path: Path, memory: Store | None) -> Contents:
    """All that is at or under `path`: a compiler's data decides as much as its code."""
    named = {path.name + file.path[len(str(path)) :]: file for file in files_under(str(path))}
    files = {name: file for name, file in named.items() if not _EXPECTATIONS.search(name)}
    digests = file_digests(files.values(), memory, str(path))
    return {name: (file, digests[file.path]) for name, file in files.items()}


def fingerprint(paths: Iterable[Path]) -> str:
    """A short digest of the files at or under `paths`, equal for a copy of them anywhere else."""
    memory = usual_memory()
    ordered = sorted((path.absolute() for path in paths), key=lambda path: path.name)
    found = (item for path in ordered for item in contents(path, memory).items())
    return key_of([(name, digest) for name, (_, digest) in found])[:12]


def usual_memory() -> Store | None:
    """Digests are kept in the user's cache folder, so that a machine reads each file once."""
    return Store.open(None, _NO_LIMIT_GB)
