"""What each backend's status badge says."""

import hashlib
import re
from dataclasses import dataclass

from e2e.dashboard.payload import STATUSES, Payload
from e2e.dashboard.status import Statuses, Tone
from e2e.dashboard.timeline import History
from e2e.results.evidence import NOTHING_PASSES

GREEN, AMBER, RED = "#1a7f37", "#9a6700", "#cf222e"
_COLOURS = {Tone.GOOD: GREEN, Tone.UNSURE: AMBER, Tone.BAD: RED}


@dataclass(frozen=True)
class Badge:
    path: str
    label: str
    message: str
    colour: str


def badges(history: History, payload: Payload) -> list[Badge]:
    """One for each of the payload's backends, from the latest run that should have had it."""
    statuses = Statuses(history)
    return [_badge(statuses, payload, number) for number in range(len(payload.backends))]


def _badge(statuses: Statuses, payload: Payload, number: int) -> Badge:
    backend = payload.backends[number]
    run = statuses.latest_for(backend)
    status, counts = statuses.of(run, backend), payload.counts(run)[number]
    figures = (
        f"{counts[STATUSES.index('pass')]}/{sum(counts)} pass" if any(counts) else "no results"
    )
    tallies = {"regressed": status.regressions, "still regressed": status.standing}
    remarks = [f"{number} {words}" for words, number in tallies.items() if number]
    remarks += [label for label in status.labels if label != NOTHING_PASSES.label]  # 0/N says it.
    label = "".join(char if char.isprintable() else "?" for char in backend)
    message = ", ".join([figures, *remarks])
    return Badge(_path(backend), label, message, _COLOURS[status.tone])


def _path(backend: str) -> str:
    """The backend's name where that is safe in any file system and URL."""
    name = re.sub(r"[^a-z0-9_.-]+|^\.", "-", backend.lower())[:80]
    if name != backend or not name:
        name += "-" + hashlib.sha256(ascii(backend).encode()).hexdigest()[:8]
    return f"badges/{name}.svg"
