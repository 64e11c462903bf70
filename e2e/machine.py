"""What depends on the platform that this runs on."""

import functools
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

import psutil

_CPU_INFO = Path("/proc/cpuinfo")
_WIDEST = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd", "sve")
_FACTS = re.compile(r"(?m)^(model name|cpu family|model|CPU part|flags|Features)\s*: (.*)")


class Cpu(NamedTuple):
    architecture: str
    """As in a target triple, such as `x86_64` or `aarch64`."""
    name: str
    features: frozenset[str]
    """As Linux names them. Empty where the system does not tell."""


def this_cpu() -> Cpu:
    facts, machine = cpu_facts(), platform.machine().lower()
    architecture = {"arm64": "aarch64", "amd64": "x86_64"}.get(machine, machine)
    features = (facts.get("flags") or facts.get("Features", "")).split()
    return Cpu(architecture, facts.get("model name", machine), frozenset(features))


@functools.cache
def cpu_facts() -> dict[str, str]:
    """What decides the code that a compiler may generate for it, as Linux tells."""
    if not _CPU_INFO.exists():
        return {"host": platform.node()}
    return dict(_FACTS.findall(_CPU_INFO.read_text()))


def cpu_name() -> str:
    """With the model's numbers and its widest vectors, since a cloud's CPU has a vague name."""
    facts, cpu = cpu_facts(), this_cpu()
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    more = ", ".join([*numbers, *(each for each in _WIDEST if each in cpu.features)])
    return f"{cpu.name} ({more})" if more else cpu.name


def usable_cores() -> int:
    """Logical ones, within this process's affinity. macOS has none."""
    process = psutil.Process()
    cores = process.cpu_affinity() if hasattr(process, "cpu_affinity") else None
    return len(cores) if cores else os.cpu_count() or 1
