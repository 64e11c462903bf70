"""A command that gets no chance to tidy up leaves no process, and nothing in TMPDIR."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.as_user import start, write

# The gate's run loads this as a plugin, and a fork server as a backend. Both stay in it.
STUCK = """
    import os, pathlib, tempfile, time
    tempfile.mkstemp()
    pathlib.Path("stuck").touch()
    time.sleep(600)
"""
GATE = "gate --base=current --candidate=current --backend=toy -pstuck"
INSPECT = "inspect Wrong cases.py --backend=stuck:Backend -n1"
USER = "from e2e.scratch import make_scratch; print(make_scratch('a'), flush=True); input()"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("line", "sent"),
    [(GATE, signal.SIGKILL), (INSPECT, signal.SIGKILL), (INSPECT, signal.SIGHUP)],
)
def test_a_killed_command_leaves_nothing(toy_home, tmp_path, line, sent):
    write(tmp_path / "code/stuck.py", STUCK)
    write(tmp_path / "cases.py", "")
    (temporary := tmp_path / "tmp").mkdir()
    paths = f"{toy_home / 'site'}:{tmp_path / 'code'}"
    process = start(tmp_path, *line.split(), TMPDIR=str(temporary), PYTHONPATH=paths)
    until(lambda: (tmp_path / "stuck").exists() or process.poll() is not None)
    assert process.poll() is None, process.stdout.read()
    family = psutil.Process(process.pid).children(recursive=True)
    assert list(temporary.iterdir())
    process.send_signal(sent)
    process.communicate(timeout=120)
    assert until(lambda: all(map(is_gone, family)))
    assert list(temporary.iterdir()) == []


def test_the_next_command_removes_what_a_killed_job_left_and_no_more(tmp_path, monkeypatch):
    def user():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", USER], text=True, **pipes)
        return process, tmp_path / process.stdout.readline().strip()

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    mine = write(tmp_path / "e2e-mine/notes.md", "mine")
    (killed, abandoned), (running, in_use) = user(), user()
    (janitor,) = psutil.Process(killed.pid).children()
    janitor.kill()
    killed.kill()
    killed.communicate()
    assert abandoned.exists()
    user()[0].communicate("\n")
    assert (abandoned.exists(), in_use.exists()) == (False, True)
    running.communicate("\n")
    assert list(tmp_path.iterdir()) == [mine.parent]
