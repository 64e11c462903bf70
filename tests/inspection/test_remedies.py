"""The ways round a failure."""

import json
import math
import shlex
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from e2e.backend.discovery import BackendRef
from e2e.inspection.remedies import ATTENTION, Search, Seen, changed
from e2e.inspection.report import Ending
from e2e_backends.replay.tools import Tools
from tests.as_user import e2e, write

BACKEND = BackendRef("v", "", "b", ("-a", "-b"), settings=(("driver", "threads"),))
OBSTACLES = ["aten.diff", "aten.var", "attention", "-a", "-b", "stack", "table"]


def ending_with(obstacles, backend):
    settings = dict(backend.settings)
    decomposed = settings.get("decompose", "").split()
    passed = {*decomposed, *{"-a", "-b"}.difference(backend.flags)}
    passed |= {"attention"} if ATTENTION[0] in decomposed else set()
    passed |= {"stack"} if "--stack=2" in backend.flags else set()
    passed |= {"table"} if "decompositions" in settings else set()
    for obstacle in (each for each in obstacles if each not in passed):
        named = [obstacle] * obstacle.startswith("aten.")
        return Seen(Ending("error", error=obstacle), named, ["--stack=2"] * (obstacle == "stack"))
    return Seen(Ending("pass"))


@given(st.lists(st.sampled_from([*OBSTACLES, "none works"]), min_size=1, unique=True))
def test_it_gets_past_each_obstacle_and_changes_nothing_else(obstacles):
    def run(backends):
        return [ending_with(obstacles, backend) for backend in backends]

    search = Search(BACKEND, "turbine", True, run, math.inf)
    changes = search.find(ending_with(obstacles, BACKEND), ["aten.innocent"])
    if "none works" in obstacles:
        assert (changes, search.attempts[-1].ending.error) == (None, "none works")
    else:
        assert ending_with(obstacles, changed(BACKEND, changes)).ending.outcome == "pass"
        assert len(changes) == len(obstacles)


MODEL = """
import torch
from e2e import register_test_case


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.rand(5).bfloat16())

    def forward(self, x):
        return torch.kron(x.diff(), x * self.scale)


@register_test_case(Model)
def Mine(model, tu):
    model(tu.rand(5))
"""


def test_what_it_recommends_works_as_a_variant_and_in_ones_own_export(tmp_path):
    write(tmp_path / "mine.py", MODEL)
    status, printed = e2e(
        tmp_path, "inspect", "Mine", "mine.py", "--backend=iree-llvm-cpu", "-o", "o"
    )
    remedy = json.loads((tmp_path / "o/report.json").read_text())["remedy"]
    changes = "decomposing aten.diff; decomposing aten.kron; external weights"
    assert (status, f"passes with: {changes}." in printed) == (1, True), printed

    write(tmp_path / "pyproject.toml", remedy["variant"])
    assert e2e(tmp_path, "run", "mine.py", "--backend=iree-llvm-cpu-works")[0] == 0
    start = "import torch, mine\nmodel, args = mine.Model(), (torch.rand(5),)\n"
    subprocess.run([sys.executable, "-c", start + remedy["export"]], cwd=tmp_path, check=True)
    assert Tools().run(shlex.split(remedy["compile"]), tmp_path).returncode == 0
