"""What each backend's status badge says."""

import hashlib
import re
from dataclasses import dataclass

from e2e.dashboard.history import History
from e2e.dashboard.payload import STATUSES, Payload

GREEN, AMBER, RED = "#1a7f37", "#9a6700", "#cf222e"


@dataclass(frozen=True)
class Badge:
    path: str
    label: str
    message: str
    colour: str


def badges(history: History, payload: Payload) -> list[Badge]:
    """One for each of the payload's backends, from the latest run that has it."""
    return [_badge(history, payload, number) for number in range(len(payload.backends))]


def _badge(history: History, payload: Payload, number: int) -> Badge:
    backend = payload.backends[number]
    run = next(r for r in reversed(range(len(history.runs))) if any(payload.counts(r)[number]))
    entry, counts = history.runs[run], payload.counts(run)[number]
    regressed, standing = (
        sum(history.tests[change.test][1] == backend for change in changes)
        for changes in (entry.regressions, entry.standing)
    )
    notes = {
        f"{regressed} regressed": regressed,
        f"{standing} still regressed": standing,
        "cut short": entry.cut_short,
        "harness errors": entry.faults,
        "partial run": entry.header.partial,
    }
    remarks = [note for note, applies in notes.items() if applies]
    message = ", ".join([f"{counts[STATUSES.index('pass')]}/{sum(counts)} pass", *remarks])
    label = "".join(char if char.isprintable() else "?" for char in backend)
    return Badge(_path(backend), label, message, RED if regressed else AMBER if remarks else GREEN)


def _path(backend: str) -> str:
    """The backend's name where that is safe in any file system and URL."""
    name = re.sub(r"[^a-z0-9_.-]+|^\.", "-", backend.lower())[:80]
    if name != backend or not name:
        name += "-" + hashlib.sha256(ascii(backend).encode()).hexdigest()[:8]
    return f"badges/{name}.svg"
