"""How far a case has come. It is put on record at once, since a crash tells nothing."""

import os
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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


class Progress:
    def __init__(
        self,
        folder: Path,
        without: Sequence[str] = (),
        tell: Callable[[Position], None] = lambda _: None,
    ) -> None:
        self.folder = folder
        self.stage = Stage.EAGER
        self.help: list[str] = []
        self.cached: list[str] = []
        self._without = without
        self._tell = tell
        self._seconds: dict[str, float] = defaultdict(float)
        self._since = time.perf_counter()

    def enter(self, stage: Stage) -> None:
        seconds = self.seconds()
        self.stage = stage
        self._tell(Position(stage, self.help, self.cached, seconds))

    def helps(self, kind: str) -> bool:
        """Ask before giving help: False if the case declines it, and otherwise it is recorded."""
        if kind in self._without:
            return False
        self.help = sorted({*self.help, str(kind)})
        return True

    def reuses(self, stage: str, help: Sequence[str]) -> None:
        """A stage came from the cache, having been given this help."""
        self.cached = sorted({*self.cached, stage})
        self.help = sorted({*self.help, *help})

    def seconds(self) -> dict[str, float]:
        """The time spent in each stage so far."""
        now = time.perf_counter()
        self._seconds[self.stage.value] += now - self._since
        self._since = now
        return {stage: round(seconds, 4) for stage, seconds in self._seconds.items()}
