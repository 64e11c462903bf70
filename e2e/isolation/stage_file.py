"""How far a case has come. It is put on record at once, since a crash tells nothing."""

import os
import pickle
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from e2e.results.records import Result, Stage


@dataclass(frozen=True)
class Growth:
    """Who has taken a case's memory, the harness or the backend."""

    resident: int = 0
    harness: int = 0
    backend: int = 0
    handed_over: bool = False
    """Whether the backend has been given the program. The harness prepares that under `export`."""

    def after(self, stage: Stage, resident: int) -> "Growth":
        """With the process at this size, at the end of a stage."""
        handed_over = self.handed_over or stage not in (Stage.EAGER, Stage.EXPORT)
        more = resident - self.resident if self.resident else 0
        if handed_over and stage is not Stage.COMPARE:
            return Growth(resident, self.harness, self.backend + more, handed_over)
        return Growth(resident, self.harness + more, self.backend, handed_over)


@dataclass(frozen=True)
class Position:
    """A stage that was entered, and what had happened by then."""

    stage: Stage = Stage.EAGER
    help: Sequence[str] = ()
    cached: Sequence[str] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    verdict: Result | None = None
    """What stands if the process ends now, since only the layers are left to judge."""
    when: float = field(default_factory=time.monotonic)
    growth: Growth = Growth()

    def seconds_now(self) -> dict[str, float]:
        """The time in each stage, if the case is still in this one."""
        own = self.seconds.get(self.stage, 0) + time.monotonic() - self.when
        return {**self.seconds, self.stage.value: round(own, 4)}


class StageFile:
    """A worker's last position, in a file: a message for each stage would wake the supervisor."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last = Position()

    def enter(self, position: Position) -> None:
        """For the worker, which also notes how the stage before has changed its size."""
        growth = self._last.growth.after(self._last.stage, psutil.Process().memory_info().rss)
        self._last = replace(position, growth=growth)
        self.write(self._last)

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
