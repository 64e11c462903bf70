"""The shell steps of the nightly workflow's last job, against a git remote on disk."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from e2e.results.file import write_run
from tests.dashboard.runs import badge, night, passes, wrong

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/nightly.yml"
LINES = ("torch-release", "torch-nightly")


def dailies(day):
    iree = dict.fromkeys(["iree-base-compiler", "iree-base-runtime"], f"3.2.0rc202501{day:02}")
    return {"torch": f"2.7.0.dev202501{day:02}", "torch-mlir": f"202501{day:02}", **iree}


def git(*arguments, cwd):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *who, *arguments], cwd=cwd, text=True)


def test_a_good_night_a_regression_a_lost_shard_and_a_dead_page(tmp_path):
    git("init", "-q", "-b", "main", "remote", cwd=tmp_path)
    git("commit", "-q", "--allow-empty", "-m", "start", cwd=tmp_path / "remote")
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["publish"]["steps"]
    *scripts, last = [s["run"] for s in steps if "run" in s and s["name"] != "Install"]

    def publish(day, *shards, toolchain=None):
        """Whether the night is green, and its summary."""
        git("clone", "-q", "remote", str(day), cwd=tmp_path)
        folder = tmp_path / str(day)
        for line in LINES:
            for index, results in enumerate(shards, 1):
                run = night(day, results, shard=(index, 2))
                header = replace(run.header, toolchain={**dailies(day), **(toolchain or {})})
                write_run(folder / f"shards/{line}/{index}.jsonl", replace(run, header=header))
        env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_RUN_ID": str(day),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        }
        for script in scripts:
            subprocess.run(["bash", "-ec", script], cwd=folder, env=env, check=True)
        env["STATUS"] = (folder / "output").read_text().strip().removeprefix("status=")
        is_green = subprocess.run(["bash", "-ec", last], env=env).returncode == 0
        return is_green, (folder / "summary").read_text()

    good = [passes("A")], [passes("B")]
    assert publish(1, *good)[0]
    is_green, summary = publish(2, [passes("A")], [wrong("B")])
    assert (is_green, summary.count("## 1 regression")) == (False, 2)
    assert "`torch-mlir`: `20250101` to `20250102`" in summary
    is_green, summary = publish(3, [passes("A")])
    assert (is_green, "cut short" in summary) == (False, True)
    is_green, summary = publish(20, *good, toolchain={"torch-mlir": "20250101"})
    assert (is_green, "torch-mlir 20250101 was 19 days old" in summary) == (False, True)
    assert "no recent daily build" in badge(tmp_path / "20/site/badges/cpu.svg")[0]

    is_green, summary = publish(21, *good, toolchain={"torch": "2.6.0"})
    released, nightly = summary.split("# torch-nightly")
    assert (is_green, "No regression" in released) == (False, True)
    assert "torch 2.6.0 is no daily build" in nightly
    for branch in ("nightly-results", "torch-nightly-results"):
        assert len(git("ls-tree", branch, cwd=tmp_path / "remote").splitlines()) == 5
