"""How far a case has come. It is put on record at once, since a crash tells nothing."""

import os
import pickle
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from e2e.results.records import Stage


@dataclass(frozen=True)
class Position:
    """A stage that was entered, and what had happened by then."""

    stage: Stage = Stage.EAGER
    help: Sequence[str] = ()
    cached: Sequence[str] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    when: float = field(default_factory=time.monotonic)


class Logbook:
    """A worker's last position, in a file: a message for each stage would wake the supervisor."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, position: Position) -> None:
        # One write, over the last: a kill cannot cut it, and reading stops at the pickle's end.
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, pickle.dumps(position))
        finally:
            os.close(descriptor)

    def read(self) -> Position:
        position: Position = pickle.loads(self._path.read_bytes())
        return position
