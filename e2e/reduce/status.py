"""Progress on standard error: one changing line on a terminal, and a line now and then in a log."""

import sys
import time

from rich.console import Console
from rich.text import Text

from e2e.reduce.sketch import Sketch
from e2e.text import count, printable

_LOG_EVERY_SECONDS = 10


class Status:
    """A context manager."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._spinner = self._console.status("") if sys.stderr.isatty() else None
        self._start = self._logged = time.monotonic()

    def __enter__(self) -> "Status":
        if self._spinner:
            self._spinner.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._spinner:
            self._spinner.stop()

    def say(self, line: str) -> None:
        """A line that stays."""
        self._logged = time.monotonic()
        self._console.print(self._stamped(line), soft_wrap=True)

    def update(self, line: str) -> None:
        if self._spinner:
            self._spinner.update(self._stamped(line))
        elif time.monotonic() - self._logged >= _LOG_EVERY_SECONDS:
            self.say(line)

    def _stamped(self, line: str) -> Text:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        return Text(f"[{minutes}:{seconds:02}] {printable(line)}")


def size(sketch: Sketch) -> str:
    numbers = {
        "operation": sketch.operations,
        "call": len(sketch.calls),
        "element": sketch.elements,
    }
    return ", ".join(count(number, noun) for noun, number in numbers.items())
