"""`iree-tools`: builds of IREE that are two programs."""

import subprocess
import sys

import pytest

from e2e import cli
from tests.as_user import e2e, results_in, write
from tests.recording.builds import SUBTRACTS_WRONGLY, build

SUBTRACT = """
import torch
from e2e import function_case, register_test_case


@function_case(lambda tu: (tu.rand(3), tu.rand(3)))
def Subtract(x, y):
    return x.mul_(2) - y
"""
MORE = """

@register_test_case(lambda: torch.nn.BatchNorm1d(3))
def Statistics(module, tu):
    for _ in range(3):
        module(tu.rand(4, 3))


def differ(results):
    assert not results[1].equal(results[2])


@function_case(*[lambda tu: torch.ones(64)] * 3, check=differ)
def Draws(x):
    return torch.rand_like(x)


@function_case(lambda tu: (tu.rand(4, 3), tu.rand(2, 3)))
def Overwrites(table, rows):
    return table.slice_scatter(rows, 0, 1, 3).clone()


@function_case(lambda tu: torch.ones(2, dtype=torch.uint8))
def Crashes(x):
    return x * 2
"""


def test_it_runs_where_iree_cannot_be_imported_and_takes_any_flag(tmp_path):
    write(tmp_path / "site/iree/__init__.py", "raise ImportError('IREE has no bindings here')")
    write(tmp_path / "mine.py", SUBTRACT + MORE)
    variant = 'base = "iree-tools"\ntools = "build"\nflags = ["--iree-hal-memoization=false"]'
    write(tmp_path / "pyproject.toml", f"[tool.e2e.backends.mine]\n{variant}")

    def outcomes(*options):
        _, printed = e2e(
            tmp_path, "run", "mine.py", "--backend=mine", "--results=r.jsonl", *options
        )
        assert "outcomes" in printed, printed
        return {case: r.cause[:2] for (case, _), r in results_in(tmp_path / "r.jsonl").items()}

    build(tmp_path / "build")
    assert outcomes() == {
        "Subtract": ("pass", None),
        "Statistics": ("pass", None),
        "Draws": ("pass", None),
        "Overwrites": ("mismatch", "compare"),
        "Crashes": ("crash", "compile"),
    }
    build(tmp_path / "build", SUBTRACTS_WRONGLY)  # The cache has the pass of the earlier build.
    assert outcomes("--case=Subtract") == {"Subtract": ("mismatch", "compare")}


def test_the_gate_compares_two_builds(tmp_path):
    write(tmp_path / "mine.py", SUBTRACT)
    sides = build(tmp_path / "old"), build(tmp_path / "new", SUBTRACTS_WRONGLY)
    options = f"--base={sides[0]}", f"--candidate={sides[1]}", "--backend=iree-tools"
    status, printed = e2e(tmp_path, "gate", *options, "mine.py")
    assert (status, "new wrong answer (1)" in printed) == (1, True), printed
    assert "iree-compile" in printed


def test_git_bisect_finds_the_commit_and_steps_over_one_that_is_broken(tmp_path):
    def git(*words):
        named = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *words]
        return subprocess.run(named, cwd=tmp_path, capture_output=True, text=True).stdout

    git("init", "-q")
    write(tmp_path / "mine.py", SUBTRACT)
    lines = {"first": "", "right": ":", "broken": "exit 1", "mended": ": :"}
    lines |= {"guilty": SUBTRACTS_WRONGLY, "last": f"{SUBTRACTS_WRONGLY}; :"}
    for message, line in lines.items():
        build(tmp_path / "build", line)
        git("add", "build")
        git("commit", "-qm", message)
    git("bisect", "start", "HEAD", "HEAD~5")
    ours = [sys.executable, "-m", "e2e", "bisect", "--commit=build", "--backend=iree-tools"]
    printed = git("bisect", "run", *ours, "mine.py")
    assert "cannot tell: " in printed, printed
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "guilty\n"


@pytest.mark.parametrize(
    "arguments", ["--commit", "--commit=current", "--commit=no/such/build --backend=iree-tools"]
)
def test_a_mistake_stops_git_bisect_and_is_no_bad_commit(arguments):
    assert cli.main(["bisect", *arguments.split()]) == 128
