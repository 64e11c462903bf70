"""The versions of the packages that are really loaded."""

import base64
import hashlib
import importlib
import importlib.metadata
import re
import runpy
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from e2e.cache.fingerprint import fingerprint

# Unlike `+cpu`, such a label tells builds of one version apart.
_COMMIT = re.compile(r"[0-9a-f]{7,}")


def loaded_versions(packages: Mapping[str, str]) -> dict[str, str]:
    """For each distribution and a module of it, the version of that module's files."""
    return {name: loaded_version(name, module) for name, module in packages.items()}


def loaded_version(distribution: str, module_name: str) -> str:
    """The version recorded beside the module's files, which need not be the first on the path.

    Metadata counts only while it lists the loaded file as it is: distributions of IREE overwrite
    each other's files. Files that no distribution owns, such as a build directory's, have the
    release or commit that they name, or else a digest of their content, as in `local+41eb4ae1b0fc`.
    """
    module = importlib.import_module(module_name)
    file = Path(module.__file__ or next(iter(module.__path__)))
    depth = module_name.count(".") + (file.name == "__init__.py")
    root = file.parents[depth]
    stamp = file.with_name("version.py")
    for found in importlib.metadata.distributions(name=distribution, path=[str(root)]):
        record = found.read_text("RECORD")
        named = canonicalize_name(found.name) == canonicalize_name(distribution)
        if named and all(_recorded(record, root, each) for each in (file, stamp) if each.is_file()):
            return _with_commit(found.version) or found.version.partition("+")[0]
    own = getattr(module, "__version__", None)
    if own is None and stamp.is_file():
        own = _stamped(stamp)
    if with_commit := _with_commit(str(own)):
        return with_commit
    if re.fullmatch(r"[\d.]+", version := str(own or "local").partition("+")[0]):
        return version
    return f"{version}+{fingerprint([file.parent if depth else file])}"


def program_version(program: Path, own: str | None) -> str:
    """With a digest of its files, since two builds may name one release."""
    return f"{own or 'local'}+{fingerprint(program_files(program))}"


def program_files(program: Path) -> list[Path]:
    """An executable, and the libraries that it does not take from the system."""
    ldd, real = shutil.which("ldd"), program.resolve()
    linked = subprocess.run([ldd, real], capture_output=True, text=True).stdout if ldd else ""
    libraries = re.findall(r"=> (?!/(?:usr/)?lib)(/.+) \(0x", linked)
    return [real, *(Path(library).resolve() for library in libraries)]


def _with_commit(version: str) -> str:
    return version if _COMMIT.search(version.partition("+")[2]) else ""


def _recorded(record: str | None, root: Path, file: Path) -> bool:
    if record is None:
        return True  # Installed by something other than pip; there is nothing to check against.
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).rstrip(b"=")
    return f"{file.relative_to(root).as_posix()},sha256={digest.decode()}" in record


def _stamped(stamp: Path) -> str | None:
    try:
        version: str | None = runpy.run_path(str(stamp)).get("VERSION")
    except ImportError:
        return None
    return version
