"""The line of the user's own source that an operation in the IR comes from."""

import functools
import linecache
import re
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path

import torch

from e2e.isolation.diagnostics import is_ours
from e2e.reference import instance

# As the IR prints a location, and as a diagnostic starts. The innermost comes first in both.
_LOCATION = re.compile(r'"([^"\n]+\.py)":(\d+):\d+|^(.+\.py):(\d+):\d+: error: ', re.MULTILINE)
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
_TORCH = str(Path(torch.__file__).parent)


def programs_frames(frames: Sequence[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """Those of the case's own code and the libraries that it calls, or else of PyTorch's layers."""
    starts = [n for n, frame in enumerate(frames) if frame.filename == instance.__file__]
    inside = frames[starts[-1] :] if starts else ()
    layers = [f for f in inside if f.filename.startswith(_TORCH) and f.name == "forward"]
    return [frame for frame in inside if _is_programs(frame.filename)] or layers


def source_line(text: str) -> str:
    """From the first location in a line of IR or in diagnostics; empty if there is none."""
    if not (first := _LOCATION.search(text)):
        return ""
    chain = text[first.start() :].partition("\n")[0]
    places = [(m[1] or m[3], int(m[2] or m[4])) for m in _LOCATION.finditer(chain)]
    file, number = next((p for p in places if not p[0].startswith(_LIBRARIES)), places[0])
    here = Path.cwd()
    shown = Path(file).relative_to(here) if Path(file).is_relative_to(here) else file
    return f"at {shown}:{number}: {linecache.getline(file, number).strip()}"


@functools.cache
def _is_programs(file: str) -> bool:
    standard = file.startswith(_LIBRARIES[0]) and "-packages" not in file
    return not (standard or file.startswith(("<", f"{_TORCH}/")) or is_ours(Path(file)))
