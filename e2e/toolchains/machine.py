"""The machine that a toolchain runs on."""

import platform
import re
from pathlib import Path

_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd", "sve")


def cpu_name() -> str:
    """With the model's numbers and its widest vectors, since a cloud's CPU has a vague name."""
    text = Path("/proc/cpuinfo").read_text(encoding="utf-8").partition("\n\n")[0]
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)", text))
    present = (facts.get("flags") or facts.get("Features", "")).split()
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    more = ", ".join([*numbers, *(each for each in _FEATURES if each in present)])
    return f"{facts.get('model name', platform.machine())} ({more})"
