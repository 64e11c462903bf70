"""Which stage a case is in, and how long each has taken."""

import time
from collections import defaultdict
from collections.abc import Callable

from e2e.results.records import Stage


class StageLog:
    def __init__(self, entered: Callable[[], None] = lambda: None) -> None:
        self.stage = Stage.EAGER
        self.lowered: set[str] = set()
        """The `operators` of all IR that has been compiled."""
        self._entered = entered
        self._seconds: dict[str, float] = defaultdict(float)
        self._since = time.perf_counter()

    def enter(self, stage: Stage) -> None:
        self.seconds()
        self.stage = stage
        self._entered()

    def seconds(self) -> dict[str, float]:
        """The time spent in each stage so far."""
        now = time.perf_counter()
        self._seconds[self.stage.value] += now - self._since
        self._since = now
        return {stage: round(seconds, 4) for stage, seconds in self._seconds.items()}
