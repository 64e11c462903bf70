"""Lines about a test that is still running, for whoever watches the terminal or a CI log."""

import contextlib
import threading
from typing import Any

import pytest

from e2e.text import printable

CHANNEL = "e2e_channel"
"""The key of an xdist worker's channel: first for what it collected, and then for these lines."""

_lock = threading.Lock()


def notify(config: pytest.Config, line: str) -> None:
    if channel := getattr(config, "workerinput", {}).get(CHANNEL):
        channel.send(line)
        return
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    # An xdist controller gets here on other threads, and captures nothing while tests run.
    own = capture and threading.current_thread() is threading.main_thread()
    if terminal:
        with _lock, capture.global_and_fixture_disabled() if own else contextlib.nullcontext():
            if terminal._tw.width_of_current_line:
                terminal.line("")
            terminal.line(printable(line))
            terminal.flush()
