"""The releases of a package between two versions, from the index or a folder of wheels."""

import importlib.metadata
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import sys_tags
from packaging.utils import (
    InvalidName,
    InvalidWheelFilename,
    canonicalize_name,
    parse_wheel_filename,
)
from packaging.version import InvalidVersion, Version

from e2e.errors import UserError
from e2e.toolchains import pip

# Released in step, and of no use apart.
_GROUPS = {"iree": ("iree-base-compiler", "iree-base-runtime")}


@dataclass(frozen=True)
class Release:
    version: Version
    spec: str
    problem: str = ""
    """Why it cannot be installed, where that is known without trying."""


def releases_between(
    package: str, good: str, bad: str, wheels: Path | None, links: Sequence[str] = ()
) -> list[Release]:
    """Oldest first, with both ends and any pre-releases. `links` are for pip's `--find-links`."""
    try:
        name = str(canonicalize_name(package, validate=True))
        first, last = Version(good), Version(bad)
    except (InvalidName, InvalidVersion) as error:
        raise UserError(str(error)) from None
    if first >= last:
        raise UserError(f"--good {good} must be older than --bad {bad}")
    names = _GROUPS.get(name, (name,))
    if wheels and links:
        raise UserError("give --wheels for a folder alone, or --find-links to add to the index")
    found = _from_folder(names, wheels) if wheels else _from_index(names, links)
    versions = sorted(release.version for release in found)
    for end in (first, last):
        if end not in versions:
            known = ", ".join(map(str, versions[-20:])) or "none"
            raise UserError(f"{wheels or 'the index'} has no {package} {end}; its latest: {known}")
    return sorted((r for r in found if first <= r.version <= last), key=lambda r: r.version)


def releases_since(package: str, oldest: str) -> list[Release]:
    """The index's final releases from `oldest` on, and last the one that is installed."""
    try:
        names = _GROUPS.get(canonicalize_name(package), (package,))
        first, now = Version(oldest), Version(importlib.metadata.version(names[0]))
    except InvalidVersion as error:
        raise UserError(str(error)) from None
    except importlib.metadata.PackageNotFoundError:
        raise UserError(f"{package} is not installed") from None
    found = [r for r in _from_index(names, ()) if not r.version.is_prerelease]
    if not (older := [release for release in found if first <= release.version < now]):
        raise UserError(f"the index has no release of {package} from {first} up to this one, {now}")
    return [*sorted(older, key=lambda release: release.version), Release(now, "current")]


def _from_index(names: Sequence[str], links: Sequence[str]) -> list[Release]:
    options = [f"--find-links={_located(link)}" for link in links]
    offered = {name: pip.releases(name, options) for name in names}
    return [
        Release(
            version,
            shlex.join([*options, *(f"{name}=={version}" for name in names)]),
            "; ".join(f"there is no {n} {version}" for n in names if version not in offered[n]),
        )
        for version in set().union(*offered.values())
    ]


def _located(link: str) -> str:
    """pip would pass over a mistyped path with a mere warning."""
    if "://" in link:
        return link
    if not (path := Path(link).expanduser()).exists():
        raise UserError(f"--find-links: there is no {link}")
    return str(path.absolute())


def _from_folder(names: Sequence[str], folder: Path) -> list[Release]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a directory")
    usable = set(sys_tags())
    wheels: dict[Version, dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.glob("*.whl")):
        try:
            name, version, _, tags = parse_wheel_filename(path.name)
        except InvalidWheelFilename as error:
            raise UserError(f"{folder}: {error}") from None
        if name in names:
            wheels[version].update({name: path} if tags & usable else {})
    return [
        Release(
            version,
            shlex.join(str(path.absolute()) for path in paths.values()),
            "; ".join(f"no wheel of {n} suits this Python" for n in names if n not in paths),
        )
        for version, paths in wheels.items()
    ]
