"""Progress on standard error: one changing line on a terminal, and a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from e2e.text import printable

_LOG_EVERY_SECONDS = 15

Advance = Callable[[int, int | None], None]


class Status:
    """A context manager."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._display = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._display.add_task("", total=None)
        self._logged = time.monotonic()

    def __enter__(self) -> "Status":
        if self._live:
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._display.stop()

    def say(self, line: str) -> None:
        """A line that stays."""
        self._logged = time.monotonic()
        note(line)

    def update(self, line: str, done: int = 0, total: int | None = None) -> None:
        self._display.update(self._task, description=printable(line), completed=done, total=total)
        if not self._live and time.monotonic() - self._logged >= _LOG_EVERY_SECONDS:
            self.say(line)


@contextlib.contextmanager
def step(title: str) -> Iterator[Advance]:
    """Show one step. Call what this yields with how many tests have ended, and of how many."""
    with Status() as status:

        def advance(done: int, total: int | None) -> None:
            if total:
                status.update(f"{title}: {done} of {total}", done, total)

        (status.update if sys.stderr.isatty() else status.say)(title)
        yield advance


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
