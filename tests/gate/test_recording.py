"""What the gate reads in the expectations, and the command that it gives for updating them."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.cli import main
from e2e.gate.expectations import RunExpectations
from e2e.results.diff import diff_runs
from e2e.results.evidence import Decision
from e2e.results.file import write_run
from e2e.results.records import Mismatch, Verdict
from tests.gate import toys
from tests.gate.toys import ending, run_of

SHIPPED = """
[[cause]]
outcome = "mismatch"
stage = "run"
signature = "some mismatch"
cases = ["A"]
"""


def test_the_command_for_recording_works_on_an_installed_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    home = tmp_path / "user/lib/python{}.{}/site-packages".format(*sys.version_info)
    files = {"toys/__init__.py": "", "toys/expectations/toy.toml": SHIPPED}
    points = "[e2e.backends]\ntoy = toys.backend:Toy\n"
    toys.write(home, toys.metadata("toys", "1", files, entry_points=points))
    monkeypatch.setenv("PYTHONPATH", str(home))
    monkeypatch.syspath_prepend(home)
    monkeypatch.setattr("site.USER_SITE", str(home))
    run = run_of(ending("crash", case="B"))
    write_run(Path("my results.jsonl"), run)
    assert main(["update", "my results.jsonl"]) == 2

    command = RunExpectations(run).how_to_record(Path("my results.jsonl")).line[-1]
    subprocess.run(command, shell=True, check=True)
    recorded = Path("expectations/toy.toml").read_text()
    assert "some mismatch" in recorded
    assert "some crash" in recorded
    assert (home / "toys/expectations/toy.toml").read_text() == SHIPPED


def test_the_command_is_a_plain_update_elsewhere():
    item = RunExpectations(run_of(ending())).how_to_record(Path("new.jsonl"))
    assert item.line[-1] == "e2e update new.jsonl"


@pytest.mark.parametrize(("updated", "decision"), [(False, "BLOCKED"), (True, "SAFE")])
def test_a_worse_answer_is_accepted_only_once_its_severity_is_recorded(updated, decision):
    places = [Mismatch(1, "output", "result")]
    slightly = ending("mismatch", error=0.002, mismatches=places, verdict=Verdict.EXPECTED)
    base, candidate = (run_of(replace(slightly, error=e), ending(case="B")) for e in (0.002, 0.3))
    toys.write(Path(), {"expectations/toy.toml": SHIPPED})
    if updated:
        write_run(Path("new.jsonl"), candidate)
        assert main(["update", "new.jsonl"]) == 0
    recorded = RunExpectations(candidate).records_severity
    diff = diff_runs(base, candidate, accept_expected=True, records_severity=recorded)
    assert diff.decision is Decision[decision]
