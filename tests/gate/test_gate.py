"""The command, with real overlays and real probes of a toy toolchain."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from e2e.cli import main
from e2e.gate.selection import Selection
from e2e.locks import locked
from e2e.results.file import read_run
from e2e.results.records import Header, Verdict
from tests.as_user import e2e
from tests.gate import toys
from tests.gate.toys import ending


@pytest.fixture
def gate(site, capsys):
    def run(candidate, *arguments, base="current"):
        sides = ["--base", str(base), "--candidate", str(candidate)]
        return main(["gate", *sides, "--backend", "toy", *arguments]), capsys.readouterr().out

    return run


def test_a_release_is_judged_and_the_environment_stays_as_it_was(gate, site, toy_runs, tmp_path):
    def files():
        return {f: f.read_bytes() for f in site.rglob("*") if f.is_file() and f.suffix != ".pyc"}

    before = files()
    toys.wheel(tmp_path / "index", "2.0")
    toy_runs(lambda version: [ending("pass" if version == "1.0" else "crash")])
    spec = f"toycc==2.0 -f {tmp_path / 'index'}"
    status, out = gate(spec, "--results", "new.jsonl", "--report", "out/gate.md")
    assert status == 1
    assert "toycc: 1.0 (files " in out
    assert ") -> 2.0 (files " in out
    assert read_run(Path("base-new.jsonl")).results[0].outcome == "pass"
    assert read_run(Path("new.jsonl")).results[0].outcome == "crash"
    # The terminal's command uses this machine's overlay; a pull request's must work anywhere.
    assert "rerun:  PYTHONPATH=" in out
    assert (
        f"`e2e gate --base current --candidate '{spec}' --case A" in Path("out/gate.md").read_text()
    )
    assert files() == before


def test_a_wheel_of_the_installed_version_is_told_apart_by_its_files(gate, toy_runs, tmp_path):
    toy_runs(lambda _: [ending()])
    status, out = gate(toys.wheel(tmp_path, "1.0", back="CHANGED = True\n"))
    assert status == 0
    (line,) = (line for line in out.splitlines() if line.startswith("  toycc: "))
    old, new = line.removeprefix("  toycc: ").split(" -> ")
    assert old != new
    assert old.startswith("1.0 (files ")
    assert new.startswith("1.0 (files ")


def test_a_recorded_regression_is_listed_as_accepted(gate, toy_runs, tmp_path):
    recorded = ending("error", verdict=Verdict.EXPECTED, reason="reported upstream")
    toy_runs(lambda version: [ending() if version == "1.0" else recorded])
    status, out = gate(toys.write(tmp_path / "build", toys.compiler("2.0")), "--accept-expected")
    assert status == 0
    assert out.startswith("SAFE: 1 regression accepted")
    assert "reason: reported upstream" in out


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"toycc/front.py": "VERSION = '2.0'"}, "toycc/back.py from outside"),
        ({"front.py": "", "back.py": ""}, "give the directory that holds the package"),
        (toys.compiler("2.0", "import absent_library"), "No module named 'absent_library'"),
        (toys.compiler("2.0", "import os; os._exit(9)"), "died while importing it (status 9)"),
    ],
)
def test_a_build_that_would_not_be_tested_gives_no_verdict(gate, tmp_path, files, cause):
    status, out = gate(toys.write(tmp_path / "build", files))
    assert status == 2
    assert out.startswith("NO VERDICT")
    assert cause in out


def test_a_build_is_not_compared_with_itself(gate, site):
    status, out = gate(site)
    assert status == 2
    assert "compared with itself" in out


def test_metadata_that_lies_about_a_version_is_caught(gate, site):
    toys.write(site, toys.compiler("0.9"))
    status, out = gate("toycc==1.0")
    assert status == 2
    assert "toycc==1.0 was asked for, but toy loaded version 0.9" in out


def test_a_rebuild_during_the_gate_gives_no_verdict(gate, toy_runs, tmp_path):
    build = toys.write(tmp_path / "build", toys.compiler("2.0"))

    def rebuild(_):
        toys.write(build, toys.compiler("2.0", "REBUILT = True"))
        return [ending()]

    toy_runs(rebuild)
    status, out = gate(build)
    assert status == 2
    assert "the candidate's files changed while the gate ran" in out


def test_a_run_that_does_not_start_gives_its_own_words(gate):
    status, out = gate("current", "--no-such-option")
    assert status == 2
    assert "unrecognized arguments: --no-such-option" in out


def test_another_interpreter_runs_this_harness(gate, toy_runs):
    toy_runs(lambda _: [ending()])
    status, out = gate(sys.executable)
    assert status == 0
    assert "no change: both sides load the same files" in out


def test_a_bad_spec_replaces_the_earlier_verdict_and_keeps_the_earlier_results(gate):
    Path("gate.md").write_text("## SAFE")
    Path("kept.jsonl").write_text("earlier")
    status, out = gate("toycc==99", "--report", "gate.md", "--results", "kept.jsonl")
    assert status == 2
    assert "candidate: pip failed" in out
    assert "toycc==99" in out
    assert Path("gate.md").read_text().startswith("## NO VERDICT")
    assert Path("kept.jsonl").read_text() == "earlier"


def test_results_do_not_replace_a_file_of_another_kind(gate):
    Path("cases.py").write_text("import torch\n")
    status, out = gate("current", "--results", "cases.py")
    assert (status, "cases.py is not a results file" in out) == (2, True)
    assert Path("cases.py").read_text() == "import torch\n"


def test_two_toolchains_on_which_nothing_passes_give_no_verdict(gate, toy_runs):
    toy_runs(lambda _: [ending("error")])
    status, out = gate("current")
    assert (status, "no test passes on either side" in out) == (2, True)


def test_two_gates_do_not_share_a_folder(gate):
    with locked(Path("artifacts/gate"), folder=True):
        status, out = gate("current")
    assert status == 2
    assert "another command is writing artifacts/gate" in out


def test_a_bug_in_the_gate_does_not_read_as_a_verdict(gate, monkeypatch):
    monkeypatch.setattr("e2e.gate.gate.take_inventory", lambda *_: {}["key"])
    status, out = gate("current")
    assert status == 2
    assert "a harness error: KeyError" in out


@pytest.mark.parametrize(("used", "status"), [({"transformers": "9"}, 0), ({}, 2)])
def test_a_library_of_models_is_judged_by_the_cases_that_use_it(
    gate, toy_runs, tmp_path, used, status
):
    files = toys.metadata("transformers", "9", {"transformers/__init__.py": ""})
    toy_runs(lambda version: [replace(ending("pass"), used=used)])
    ended, out = gate(toys.write(tmp_path / "newer", files))
    assert (ended, "no chosen case uses transformers" in out) == (status, not used), out


@pytest.mark.parametrize(("tier", "status"), [("full", 0), ("default", 2)])
def test_a_shard_may_leave_a_library_of_models_to_the_others(
    gate, toy_runs, tmp_path, monkeypatch, tier, status
):
    files = toys.metadata("torchao", "9", {"torchao/__init__.py": ""})
    monkeypatch.setattr(toys, "Header", partial(Header, tier=tier, shard=(1, 4)))
    toy_runs(lambda version: [ending("pass")])
    ended, out = gate(toys.write(tmp_path / "newer", files), "--shard", "1/4")
    assert ended == status, out
    assert ("no chosen case uses torchao" if status else "no case that ran uses it") in out


def test_the_architectures_can_be_added_to_a_tier(tmp_path):
    arguments = Selection().with_architectures(["refbackend", "toy"]).rest
    _, listed = e2e(tmp_path, "run", *arguments, "--collect-only", "-q", "-k", "Encoder_bert")
    assert "Encoder_bert[refbackend]" in listed
    assert "Encoder_bert[iree-llvm-cpu]" not in listed
