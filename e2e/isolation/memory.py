"""How much memory a case may take, so that all workers together fit the machine."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from e2e.machine import usable_cores

MOST_GB = 6.0
LEAST_GB = 1.5
"""The loaded compilers take about 1 GB of any limit."""
ROOMY_GB = 2.5
"""Enough for every built-in case that does not run away."""
# A worker's pytest process, and the pages that its fork server does not share with the case.
_BESIDE_A_CASE_GB = 0.5
_USABLE = 0.9
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The files of the limit and the usage, and the entry of `memory.stat` for what can be reclaimed.
_VERSION_2 = "memory.max", "memory.current", "inactive_file"
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"


def available_gb() -> float:
    """What the machine has free, or less if a cgroup, such as a container's, allows less."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups()]) / 2**30


def share_gb(available: float, workers: int) -> float:
    return available * _USABLE / workers - _BESIDE_A_CASE_GB


def limit_gb(chosen: float | None, workers: int = 1, available: float | None = None) -> float:
    """`chosen` is the user's own setting, which stands."""
    if chosen:
        return chosen
    share = share_gb(available_gb() if available is None else available, workers)
    return round(min(MOST_GB, max(LEAST_GB, share)), 1)


def workers_that_fit(chosen: float | None) -> int:
    """What `-n auto` means: one for each core that this process may use, if memory allows."""
    return min(usable_cores(), most_workers(chosen, available_gb()))


def most_workers(chosen: float | None, available: float) -> int:
    """How many fit if each is to have the `chosen` limit, or else a roomy one."""
    return max(1, int(available * _USABLE / ((chosen or ROOMY_GB) + _BESIDE_A_CASE_GB)))


def _room_in_cgroups() -> Iterator[int]:
    """Under this process's own group and each one above it."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, files = (_CGROUPS / "memory", _VERSION_1) if controllers else (_CGROUPS, _VERSION_2)
        own = Path(path.lstrip("/"))
        for group in (root / each for each in (own, *own.parents)):
            limit, usage, reclaimable = files
            if (group / limit).exists() and (most := (group / limit).read_text().strip()) != "max":
                stat = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int(most) - int((group / usage).read_text()) + int(stat.get(reclaimable, 0))
