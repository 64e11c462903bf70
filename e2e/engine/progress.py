"""How far a case has come. It is told to the supervisor at once, since a crash tells nothing."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from e2e.results.records import Stage


class Progress:
    def __init__(
        self,
        folder: Path,
        without: Sequence[str] = (),
        tell: Callable[[Stage, list[str], list[str], dict[str, float]], None] = lambda *_: None,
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
        self._tell(stage, self.help, self.cached, seconds)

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
