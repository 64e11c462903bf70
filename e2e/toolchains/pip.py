"""The three things asked of pip. None of them writes to an environment."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from e2e.errors import UserError
from e2e.scratch import child


class Download(NamedTuple):
    """One distribution that pip would install."""

    name: str
    argument: str
    """What to give `pip install` for exactly this one."""
    identity: str
    """Its hash or commit. Empty for a local file, which is `argument` and may change."""


def resolve(arguments: Sequence[str], python: Path | None = None) -> list[Download]:
    """What `pip install ARGUMENTS` would add to the environment, dependencies included."""
    report = _pip(["install", "--dry-run", "--quiet", "--report", "-", *arguments], python)
    return [_download(item) for item in json.loads(report)["install"]]


def install(arguments: Sequence[str], target: Path, python: Path | None = None) -> None:
    options = ["--quiet", "--no-deps", "--no-compile", "--no-user", "--target", str(target)]
    _pip(["install", *options, *arguments], python)


def releases(name: str, options: Sequence[str] = ()) -> set[Version]:
    """The versions of a distribution that pip offers this interpreter, pre-releases included."""
    listing = _pip(["index", "versions", "--pre", *options, name], None)
    found = re.search(r"^Available versions: (.*)$", listing, re.MULTILINE)
    if not found:
        raise UserError(f"pip listed no versions of {name}")
    versions = set()
    for text in found[1].split(","):
        try:
            versions.add(Version(text))
        except InvalidVersion:
            continue  # It has no place in an order of releases.
    return versions


def _download(item: dict[str, Any]) -> Download:
    name, source = canonicalize_name(item["metadata"]["name"]), item["download_info"]
    url = source["url"]
    if url.startswith("file:"):
        return Download(name, url2pathname(urlparse(url).path), "")
    if vcs := source.get("vcs_info"):
        folder = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        pinned = f"{vcs['vcs']}+{url}@{vcs['commit_id']}{folder}"
        return Download(name, pinned, pinned)
    argument = url if item["is_direct"] else f"{name}=={item['metadata']['version']}"
    return Download(name, argument, source.get("archive_info", {}).get("hash") or url)


def _pip(arguments: Sequence[str], python: Path | None) -> str:
    command = [sys.executable, "-P", "-m", "pip", *(["--python", str(python)] if python else [])]
    command += ["--disable-pip-version-check", "--no-input", *arguments]
    with child(command, os.environ, stdout=PIPE, stderr=PIPE, errors="replace") as done:
        output, complaints = done.communicate()
    if done.returncode:
        lines = [line for line in complaints.splitlines() if line.strip()]
        errors = [line for line in lines if line.lower().startswith("error:")] or lines[-3:]
        brief = (re.sub(r"^ERROR: | \(from versions: .*\)", "", line) for line in errors)
        cause = "; ".join(brief) or f"exit status {done.returncode}"
        if "ResolutionImpossible" in cause and os.environ.get("PIP_CONSTRAINT"):
            cause += f" (PIP_CONSTRAINT is set, to {os.environ['PIP_CONSTRAINT']})"
        raise UserError(f"pip failed: {cause}")
    return str(output)
