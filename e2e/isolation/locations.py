"""The line of the user's own source that an operation in the IR comes from."""

import linecache
import re
import traceback
from collections.abc import Sequence

from e2e.files import shown
from e2e.libraries import is_library, is_programs, is_torch
from e2e.reference import instance

# As the IR prints a location, and as a diagnostic starts. The innermost comes first in both.
_LOCATION = re.compile(r'"([^"\n]+\.py)":(\d+):\d+|^(.+\.py):(\d+):\d+: error: ', re.MULTILINE)


def programs_frames(frames: Sequence[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """Those of the case's own code and the libraries that it calls, or else of PyTorch's layers."""
    starts = [n for n, frame in enumerate(frames) if frame.filename == instance.__file__]
    inside = frames[starts[-1] :] if starts else ()
    layers = [f for f in inside if is_torch(f.filename) and f.name == "forward"]
    return [frame for frame in inside if is_programs(frame.filename)] or layers


def source_line(text: str) -> str:
    """From the first location in a line of IR or in diagnostics; empty if there is none."""
    if not (first := _LOCATION.search(text)):
        return ""
    chain = text[first.start() :].partition("\n")[0]
    places = [(m[1] or m[3], int(m[2] or m[4])) for m in _LOCATION.finditer(chain)]
    file, number = next((p for p in places if not is_library(p[0])), places[0])
    return f"at {shown(file)}:{number}: {linecache.getline(file, number).strip()}"
