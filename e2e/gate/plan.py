"""From two inventories: what changed, which backends that calls for, and whether to trust them."""

import contextlib
import functools
import importlib.metadata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from e2e.cache.fingerprint import fingerprint
from e2e.errors import UserError
from e2e.toolchains.inventory import Inventory
from e2e.toolchains.origins import MODEL_LIBRARIES, Package

ROLES = ("base", "candidate")


@dataclass(frozen=True)
class Plan:
    backends: Sequence[str]
    changes: Mapping[str, tuple[str, str]]
    """For each package that differs, what the base and the candidate have of it."""
    left_out: Mapping[str, str]
    """The other backends, each with the reason as words to follow "backends"."""
    unloaded: Sequence[str]
    """Distributions in an overlay that no chosen backend loads."""


def make_plan(
    base: Inventory, candidate: Inventory, asked: Sequence[str], roles: tuple[str, str] = ROLES
) -> Plan:
    """Raises UserError unless runs on these backends would test what the SPECs name."""
    sides = dict(zip(roles, (base, candidate), strict=True))
    for role, side in sides.items():
        if side.error:
            raise UserError(f"{role}: {side.error}")
    names = list(dict.fromkeys([*base.backends, *candidate.backends]))
    left_out = {name: "not chosen" for name in base.available if name not in names}
    if not asked:
        for name in names:
            loaded = [side.backends.get(name) for side in sides.values()]
            if extra := next((each.extra for each in loaded if each and each.extra), ""):
                left_out[name] = f"that need {extra} installed"
            elif name not in base.defaults and all(_failure(s, name) for s in sides.values()):
                left_out[name] = "that import on neither side"
    names = [name for name in names if name not in left_out]
    for role, side in sides.items():
        with blaming(role):
            verify(side, names)

    changes: dict[str, tuple[str, str]] = {}
    affected = []
    digest = functools.cache(lambda paths: fingerprint(map(Path, paths)))
    for name in names:
        before, after = base.backends[name].packages, candidate.backends[name].packages
        if base.backends[name].setup != candidate.backends[name].setup:
            affected.append(name)
        for package in sorted(before.keys() | after.keys()):
            old, new = before.get(package), after.get(package)
            if old and new and old.paths == new.paths:
                continue
            if package in MODEL_LIBRARIES and not (old and new):
                continue  # One side could run none of its cases.
            digests = [digest(tuple(p.paths)) if p else "" for p in (old, new)]
            if digests[0] == digests[1]:
                continue
            if package not in MODEL_LIBRARIES or name in base.defaults:
                affected.append(name)
            changes[package] = (
                _label(base, name, package, digests[0]),
                _label(candidate, name, package, digests[1]),
            )
    if not changes:
        _refuse_self_comparison(base, candidate)
        _refuse_self_comparison(candidate, base)
    chosen = list(dict.fromkeys(asked or affected or base.defaults))
    reason = "that load no changed package" if affected else "other than the defaults"
    left_out |= {name: reason for name in names if name not in chosen}
    unloaded = sorted(_unloaded(base, chosen) | _unloaded(candidate, chosen))
    return Plan(chosen, dict(sorted(changes.items())), left_out, unloaded)


@contextlib.contextmanager
def blaming(role: str) -> Iterator[None]:
    """Say in an error which side it is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{role}: {error}") from None


def verify(side: Inventory, backends: Sequence[str]) -> None:
    """Check that the backends import, and load the files that the SPEC asks for."""
    if side.error:
        raise UserError(side.error)
    for name in backends:
        if failure := _failure(side, name):
            raise UserError(failure if name in failure else f"{name} does not import: {failure}")
        for package, found in side.backends[name].packages.items():
            if found.strays:
                raise UserError(_mixed(name, package, found, side))
        _verify_versions(side, name)
    spec, overlay = side.environment.spec, side.environment.overlay
    loaded = (p for name in backends for p in side.backends[name].packages.values())
    if overlay and not any(package.overlaid for package in loaded):
        hint = "; give the directory that holds the package, as you would put it on PYTHONPATH"
        raise UserError(
            f"nothing in {spec.text} is loaded by {' or '.join(backends)}, so it would not be "
            f"tested{hint if spec.directory else ''}"
        )


def _refuse_self_comparison(side: Inventory, other: Inventory) -> None:
    """A developer's shell often has the build on PYTHONPATH, and then `current` is that build."""
    directory, named = side.environment.spec.directory, other.environment.spec.directory
    if directory is None or (named and named.resolve() == directory.resolve()):
        return
    for name, loaded in side.backends.items():
        theirs = other.backends[name].packages if name in other.backends else {}
        for package, found in loaded.packages.items():
            if found.overlaid and package in theirs and _real(theirs[package]) == _real(found):
                raise UserError(
                    f"`{other.environment.spec.text}` also loads {package} from {directory}, so "
                    "that build would be compared with itself; take it off PYTHONPATH"
                )


def _real(package: Package) -> set[Path]:
    return {Path(path).resolve() for path in package.paths}


def _unloaded(side: Inventory, backends: Sequence[str]) -> set[str]:
    if not side.environment.overlay:
        return set()
    brought = importlib.metadata.distributions(path=[str(side.environment.overlay)])
    loaded = {package for name in backends for package in side.backends[name].packages}
    return {str(canonicalize_name(distribution.name)) for distribution in brought} - loaded


def _failure(side: Inventory, backend: str) -> str:
    return side.backends[backend].error if backend in side.backends else "it is not installed"


def _mixed(backend: str, package: str, found: Package, side: Inventory) -> str:
    others = f" and {len(found.strays) - 1} more files" if len(found.strays) > 1 else ""
    return (
        f"{backend} loaded {found.strays[0]}{others} from outside {side.environment.overlay}, "
        f"whose {package} is incomplete or is shadowed by another copy"
    )


def _verify_versions(side: Inventory, backend: str) -> None:
    """pip trusts metadata, which lies once two distributions have overwritten each other."""
    toolchain = side.backends[backend].toolchain
    versions = {canonicalize_name(name): version for name, version in toolchain.items()}
    for wanted in side.environment.spec.requirements:
        version = versions.get(name := canonicalize_name(wanted.name))
        if version is None or (wanted.marker and not wanted.marker.evaluate()):
            continue
        version = _in_full(version, side.backends[backend].packages.get(name))
        try:
            satisfied = wanted.specifier.contains(Version(version), prereleases=True)
        except InvalidVersion:
            satisfied = not wanted.specifier
        if not satisfied:
            raise UserError(f"{wanted} was asked for, but {backend} loaded version {version}")


def _label(side: Inventory, backend: str, package: str, digest: str) -> str:
    loaded = side.backends[backend]
    if package not in loaded.packages:
        return "not loaded"
    versions = {str(canonicalize_name(name)): text for name, text in loaded.toolchain.items()}
    found = loaded.packages[package]
    return f"{_in_full(versions.get(package, found.version), found)} (files {digest})"


def _in_full(version: str, package: Package | None) -> str:
    """A backend leaves out a label such as `+cpu`, which `pip freeze` puts into a pin."""
    return package.version if package and package.version.partition("+")[0] == version else version
