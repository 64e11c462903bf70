"""A folder with no room left is named, and gets no empty files."""

import contextlib
import errno
import os
import resource
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.commands.test_users_files import INSPECT, RUN, TOY


@pytest.fixture
def full(monkeypatch):
    """Below the current folder, a file can be made but not filled."""

    def failing(write, position):
        def attempt(*arguments):
            if (path := Path(arguments[position])).resolve().is_relative_to(Path.cwd()):
                path.touch()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(*arguments)

        return attempt

    monkeypatch.setattr(Path, "write_bytes", failing(Path.write_bytes, 0))
    monkeypatch.setattr(shutil, "copyfile", failing(shutil.copyfile, 1))


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        (f"{INSPECT} -o out", 2, "error: cannot write out/"),
        (f"reduce Wrong {TOY} -o out", 2, "/out/case.py"),
        (RUN, 1, "IR:     not kept: cannot write artifacts/Wrong/toy/"),
    ],
)
def test_a_full_folder_is_named_and_left_as_it_was(toy, full, capsys, line, status, said):
    assert toy(line) == status
    message = next(each for each in "".join(capsys.readouterr()).splitlines() if said in each)
    assert message.endswith("No space left on device")
    assert list(Path().iterdir()) == []


def test_a_run_whose_results_find_no_room_still_shows_its_verdicts(toy, monkeypatch, capsys):
    def add(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("e2e.results.file.Writer.add", add)
    assert toy(f"{RUN} --results=run.jsonl") == 4
    printed = capsys.readouterr().out
    assert "Wrong[toy]: wrong output" in printed
    assert "ERROR: cannot write run.jsonl: No space left on device" in printed


@contextlib.contextmanager
def no_file_grows():
    """In this process and its children, whose writes then fail as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    try:
        for member in family:
            member.rlimit(resource.RLIMIT_FSIZE, (30_000, before[1]))
        yield
    finally:
        for member in [family[0], *family[0].children(recursive=True)]:
            member.rlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("line", "status"), [(INSPECT, 2), (RUN, 4)])
def test_a_full_tmpdir_is_named_and_is_no_verdict(toy, capsys, line, status):
    with no_file_grows():
        ended = toy(line)
    assert ended == status
    assert f"cannot write {tempfile.gettempdir()}: File too large" in "".join(capsys.readouterr())
