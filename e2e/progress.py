"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from e2e.text import printable

_LOG_EVERY_SECONDS = 15

Advance = Callable[[int, int | None], None]


@contextlib.contextmanager
def step(title: str) -> Iterator[Advance]:
    """Show one step. Call what this yields with how many tests have ended, and of how many."""
    title = printable(title)
    if sys.stderr.isatty():
        text = TextColumn("{task.description}", markup=False)
        columns = (text, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    print(title, file=sys.stderr, flush=True)
    last = time.monotonic()

    def log(done: int, total: int | None) -> None:
        nonlocal last
        if total and time.monotonic() - last >= _LOG_EVERY_SECONDS:
            last = time.monotonic()
            print(f"  {done} of {total}", file=sys.stderr, flush=True)

    yield log


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
