"""The processor that this runs on."""

import functools
import platform
import re
from pathlib import Path

_FEATURES = ("avx2", "avx512f", "avx512_bf16", "amx_tile", "asimd", "sve")
_FACTS = re.compile(r"(?m)^(model name|cpu family|model|CPU part|flags|Features)\s*: (.*)")


@functools.cache
def cpu_facts() -> dict[str, str]:
    """What decides the code that a compiler may generate for it, as Linux tells."""
    info = Path("/proc/cpuinfo")
    return dict(_FACTS.findall(info.read_text())) if info.exists() else {"host": platform.node()}


def cpu_name() -> str:
    """With the model's numbers and its widest vectors, since a cloud's CPU has a vague name."""
    facts = cpu_facts()
    present = (facts.get("flags") or facts.get("Features", "")).split()
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    more = ", ".join([*numbers, *(each for each in _FEATURES if each in present)])
    return f"{facts.get('model name', platform.machine())} ({more})"
