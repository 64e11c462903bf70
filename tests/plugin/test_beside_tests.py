"""Cases in a project that has ordinary tests, and exported programs as cases."""

import os
import subprocess
import sys

import torch

from tests.as_user import e2e, results_in, write

MIXED = """
from e2e import function_case


def test_ordinary():
    assert 1 + 1 == 3


@function_case(lambda tu: tu.rand(3))
def test_double(x):
    return x * 2
"""
ALONE = """
import e2e

for name in ["Half"]:
    e2e.function_case(lambda tu: tu.rand(3))(type(lambda: 0)((lambda x: x / 2).__code__, {}, name))
"""


def test_pytest_runs_both_kinds(tmp_path):
    write(tmp_path / "conftest.py", 'pytest_plugins = ["e2e.plugin"]')
    write(tmp_path / "tests/test_mixed.py", MIXED)
    write(tmp_path / "tests/cases.py", ALONE)
    write(tmp_path / "build/stale.py", MIXED)
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "--backend=torch-export", "--results=r.jsonl"]
    ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (ran.returncode, "1 failed, 2 passed" in ran.stdout) == (1, True), (
        ran.stdout + ran.stderr
    )
    assert {case for case, _ in results_in(tmp_path / "r.jsonl")} == {"test_double", "Half"}

    status, printed = e2e(tmp_path, "run", "tests", "--backend=torch-export")
    assert (status, "tests in tests/test_mixed.py were not run" in printed) == (0, True), printed


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.nn.Buffer(torch.zeros(3))

    def forward(self, x, *, rows):
        self.total += x.sum(0)
        copy = x.clone()
        copy[1:2] = rows[:1]
        return copy


def test_an_exported_program_is_a_case_with_its_state_and_its_dynamic_sizes(tmp_path):
    size = 2 * torch.export.Dim("n", min=2, max=8)
    arguments, shapes = ((torch.rand(6, 3),), {"rows": torch.rand(6, 3)}), [{0: size}] * 2
    exported = torch.export.export(Model(), *arguments, dynamic_shapes=shapes)
    torch.export.save(exported, tmp_path / "my model.pt2")
    backends = "--backend=torch-export", "--backend=refbackend"
    status, printed = e2e(tmp_path, "run", "my model.pt2", *backends, "--results=r.jsonl")
    assert status == 1, printed
    right, wrong = results_in(tmp_path / "r.jsonl").values()
    assert (right.outcome, right.calls, "state-as-arguments" in right.help) == ("pass", 2, True)
    assert wrong.signature == "input inputs[0]", wrong.message
    assert "[?,3]" in (tmp_path / "artifacts/my_model/refbackend/forward_0.torch.mlir").read_text()

    status, printed = e2e(tmp_path, "reduce", "my model.pt2", backends[1], "-o", "report")
    assert (status, "step: the lowering of `aten.slice_scatter`" in printed) == (0, True), printed
    status, printed = e2e(tmp_path, "run", write(tmp_path / "cut.pt2", "PK"), backends[0])
    assert (status, "cut.pt2 is no exported program" in printed) == (4, True), printed
