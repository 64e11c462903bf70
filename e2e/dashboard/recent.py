"""Keeping a nightly history to a size whose site can be built and hosted, night after night."""

from pathlib import Path

import numpy as np

from e2e.dashboard.history import load_history
from e2e.dashboard.timeline import ABSENT, History

OLDER = "older"
# A month of the full tier on three backends. GitHub Pages hosts no more than 1 GB.
MAX_RESULTS = 2_700_000


def load_recent(folder: Path) -> History:
    return load_history([folder], without=folder / OLDER)


def set_older_aside(history: History, folder: Path) -> None:
    """Move the runs that are past the limit into `older/`, unless a regression rests on them."""
    sizes = np.count_nonzero(history.grid != ABSENT, axis=1)
    in_later_runs = sizes.sum() - sizes.cumsum()
    for number, run in enumerate(history.runs):
        path, target = run.source.path, folder / OLDER / run.source.path.name
        is_old = in_later_runs[number] >= MAX_RESULTS and number not in history.needed
        if is_old and path.parent == folder and not target.exists():
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
