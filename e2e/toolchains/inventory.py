"""What each backend really loads in an environment, as the probe found it."""

import contextlib
import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from e2e.cache.fingerprint import fingerprint
from e2e.cache.store import key_of
from e2e.isolation.output import last_words
from e2e.scratch import scratch_folder
from e2e.toolchains.environment import Environment
from e2e.toolchains.origins import Package

_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Loaded:
    """One backend."""

    toolchain: Mapping[str, str] = field(default_factory=dict)
    packages: Mapping[str, Package] = field(default_factory=dict)
    error: str = ""
    setup: Mapping[str, str] = field(default_factory=dict)
    extra: str = ""
    """If it lacks an optional part of the harness, what to install. No toolchain is at fault."""


@dataclass(frozen=True)
class Inventory:
    environment: Environment
    backends: Mapping[str, Loaded] = field(default_factory=dict)
    available: Sequence[str] = ()
    defaults: Sequence[str] = ()
    error: str = ""
    """Why no backend could be tried."""

    def digest(self, backends: Sequence[str]) -> str:
        """Of all that these backends load, and of how they are set up."""
        chosen = [self.backends[name] for name in backends]
        paths = {
            Path(p) for each in chosen for found in each.packages.values() for p in found.paths
        }
        return key_of(fingerprint(paths), [dict(each.setup) for each in chosen])[:12]


def take_inventory(environments: Sequence[Environment], backends: Sequence[str]) -> list[Inventory]:
    """Probe the environments side by side; with no `backends`, for every one that they have."""
    with contextlib.ExitStack() as stack:
        probes = []
        for environment in environments:
            folder = stack.enter_context(scratch_folder("probe"))
            output, log = folder / "found.json", folder / "log"
            arguments = [str(output), str(environment.overlay or ""), *backends]
            process = environment.started("e2e.toolchains.probe", arguments, log, log)
            probes.append((environment, stack.enter_context(process), output, log))
        return [_read(*probe) for probe in probes]


def _read(
    environment: Environment, process: "subprocess.Popen[bytes]", output: Path, log: Path
) -> Inventory:
    try:
        status = process.wait(_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return Inventory(environment, error=f"it was still importing after {_TIMEOUT_SECONDS} s")
    if not output.exists():
        cause = last_words(log, 1) or f"the process died with status {status}"
        return Inventory(environment, error=f"it does not import: {cause}")
    found = json.loads(output.read_text())
    if "error" in found:
        return Inventory(environment, error=found["error"])
    backends = msgspec.convert(found["backends"], dict[str, Loaded])
    return Inventory(environment, backends, found["available"], found["defaults"])
