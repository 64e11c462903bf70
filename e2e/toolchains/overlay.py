"""Overlays: directories with just the distributions that a SPEC changes, kept for next time."""

import importlib.metadata
import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from e2e.cache.fingerprint import fingerprint, usual_memory
from e2e.cache.store import key_of
from e2e.files import write_text
from e2e.locks import locked
from e2e.toolchains import pip
from e2e.toolchains.pip import Download
from e2e.toolchains.spec import Spec

_PLATFORM = f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"


def place_for(kind: str, *key: object) -> Path:
    """In the user's cache folder, where it may be deleted between commands."""
    return platformdirs.user_cache_path("torch-e2e") / kind / key_of(*key)[:16]


def overlay_for(spec: Spec) -> Path | None:
    """The overlay for a SPEC's wheels and requirements; None if all is installed already."""
    downloads = {download.name: download for download in _resolve(spec)}
    for wheel in spec.wheels:
        # Not through the resolver, which passes over a wheel whose version is the installed one.
        name = parse_wheel_filename(wheel.name)[0]
        downloads[name] = Download(name, str(wheel), "")
    return build(list(downloads.values()), spec.pip_options)


def build(
    downloads: Sequence[Download], options: Sequence[str] = (), python: Path | None = None
) -> Path | None:
    """Install `downloads` in a directory named for their content, unless it is there intact."""
    if not downloads:
        return None
    contents = sorted(d.identity or fingerprint([Path(d.argument)]) for d in downloads)
    # Under any other name, its packages would be taken for a case's own code, and run otherwise.
    overlay = place_for("overlays", python or _PLATFORM, contents) / "site-packages"
    seal = overlay.with_suffix(".seal")
    with locked(overlay.with_suffix(".lock"), wait=True):
        if not seal.exists() or seal.read_bytes() != fingerprint([overlay]).encode():
            seal.unlink(missing_ok=True)
            shutil.rmtree(overlay, ignore_errors=True)
            pip.install([*options, *(d.argument for d in downloads)], overlay, python)
            write_text(seal, fingerprint([overlay]))
    return overlay


def _resolve(spec: Spec) -> list[Download]:
    """Exact pins are resolved once for an environment; a range may have a new release today."""
    if not spec.requirements:
        return []
    installed = sorted(f"{d.name} {d.version}" for d in importlib.metadata.distributions())
    settings = sorted(item for item in os.environ.items() if item[0].startswith("PIP_"))
    asked = sorted(map(str, spec.requirements))
    memory, key = usual_memory(), key_of(_PLATFORM, installed, settings, asked, spec.pip_options)
    pinned = all(map(_is_pinned, spec.requirements))
    if pinned and memory and (known := memory.read(key)):
        downloads = [Download(*fields) for fields in json.loads(known)]
        if all(d.identity or Path(d.argument).exists() for d in downloads):
            return downloads

    downloads = pip.resolve([*spec.pip_options, *([] if pinned else ["--upgrade"]), *asked])
    # Naming a source asks for that source's build, even if its version is the installed one.
    from_source = any(option != "--pre" for option in spec.pip_options)
    passed_over = [
        str(requirement)
        for requirement in spec.requirements
        if (from_source or requirement.url)
        and canonicalize_name(requirement.name) not in {d.name for d in downloads}
    ]
    if passed_over:
        arguments = [*spec.pip_options, "--ignore-installed", "--no-deps", *passed_over]
        downloads += pip.resolve(arguments)
    if pinned and memory:
        memory.write(key, json.dumps(downloads).encode())
    return downloads


def _is_pinned(requirement: Requirement) -> bool:
    return any(s.operator in ("==", "===") and "*" not in s.version for s in requirement.specifier)
