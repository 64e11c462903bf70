"""What pip has installed, read from the names in its records."""

import functools
import re
import sys
from pathlib import Path

_TOP = re.compile(r"^\w[^/,\n]*", re.MULTILINE)


def installed_with(home: Path) -> list[Path]:
    """A package's folder, and what else its distribution put beside it, such as `numpy.libs`."""
    names = {name for tops in _tops(home.parent) if home.name in tops for name in tops}
    return [home.parent / name for name in sorted({home.name, *names})]


def installed() -> list[str]:
    """The names of all distributions. A compiler may load a new one, as a plugin."""
    records = (record for entry in sys.path for record in _records(Path(entry)))
    return sorted({record.parent.name.partition("-")[0] for record in records})


@functools.cache
def _records(folder: Path) -> list[Path]:
    return list(folder.glob("*.dist-info/RECORD"))


@functools.cache
def _tops(folder: Path) -> list[set[str]]:
    """For each distribution in the folder, its files and folders there."""
    return [
        set(_TOP.findall(record.read_text("utf-8", "replace")))
        - {record.parent.name, "__pycache__"}
        for record in _records(folder)
    ]
