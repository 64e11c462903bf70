"""The whole gate, on the real torch-mlir and on builds of it that differ."""

import re
from pathlib import Path

import pytest

from e2e.cli import main
from e2e.errors import UserError
from e2e.gate.runner import Runner
from e2e.gate.selection import Selection
from e2e.results.file import read_run
from tests import builds
from tests.as_user import e2e

CASES = """
from e2e import function_case


@function_case(lambda tu: (tu.rand(3), tu.rand(3)))
def Add_basic(x, y):
    return x + y


@function_case(lambda tu: (tu.rand(3), tu.rand(3)))
def Multiply_basic(x, y):
    return x * y
"""

BUG = """

import pathlib

_right_name = _get_mlir_op_name_for_schema


def _get_mlir_op_name_for_schema(schema):
    adding = pathlib.Path(__file__).with_name("adding.txt").read_text()
    return _right_name(schema).replace("aten.add.", adding)
"""


@pytest.fixture(autouse=True)
def _one_cache(tmp_path_factory, monkeypatch):
    """So that the toolchain's files are hashed once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "builds-cache"))


def test_a_bug_in_a_data_file_of_the_importer_is_blocked(tmp_path, capsys):
    for name, adding in (("good", "aten.add."), ("build", "aten.sub.")):
        build = builds.build(tmp_path / name, "extras/fx_importer.py", BUG)
        (build / "torch_mlir/extras/adding.txt").write_text(adding)
    Path("cases.py").write_text(CASES)

    # The sides share a cache, which must not hand the base's right code to the candidate.
    sides = ["--base", str(tmp_path / "good"), "--candidate", str(build)]
    status = main(["gate", *sides, "cases.py", "--backend", "refbackend", "--report", "gate.md"])

    out = capsys.readouterr().out
    assert status == 1, out
    assert out.startswith("BLOCKED: 1 regression; 2 tests compared")
    assert "Blocking: new wrong answer (1)" in out
    assert f"PYTHONPATH={build}" in out
    assert "e2e run cases.py --case Add_basic --backend refbackend" in out
    assert Path("gate.md").read_text().startswith("## BLOCKED")
    base, candidate = (
        {r.case: r.outcome for r in read_run(Path(f"artifacts/gate/{role}.jsonl")).results}
        for role in ("base", "candidate")
    )
    assert base == {"Add_basic": "pass", "Multiply_basic": "pass"}
    assert candidate == {"Add_basic": "mismatch", "Multiply_basic": "pass"}
    assert not any(r.cached for r in read_run(Path("artifacts/gate/candidate.jsonl")).results)
    ir = Path("artifacts/gate/candidate/Add_basic/refbackend").glob("*.torch.mlir")
    assert "torch.aten.sub.Tensor" in next(ir).read_text()


LEAKY = """
import torch
from e2e import function_case


@function_case(lambda tu: tu.rand(3) - 1)
def Leaky_basic(x):
    return torch.nn.functional.leaky_relu(x, 0.5)
"""


def test_a_bug_in_the_onnx_importer_is_blocked(tmp_path, capsys):
    build = builds.build(tmp_path / "build", "extras/onnx_importer.py", builds.ONNX_IMPORTER_BUG)
    Path("cases.py").write_text(LEAKY)
    sides = ["--base", "current", "--candidate", str(build)]
    status = main(["gate", *sides, "cases.py", "--backend", "onnx-refbackend"])
    out = capsys.readouterr().out
    assert (status, out.split(";")[0]) == (1, "BLOCKED: 1 regression"), out
    assert "new wrong answer (1)\n  onnx-refbackend: mismatch" in out
    assert "the ONNX importer" not in out
    assert re.search(r"torch-mlir: 20\d+ \(files \w+\) -> local\+[0-9a-f]{12} ", out)


def test_a_build_is_judged_with_its_own_pipeline(tmp_path, capsys):
    build = builds.build(tmp_path / "build", "passmanager.py", builds.MOVED_PASS)
    Path("cases.py").write_text(LEAKY)
    own = builds.add_pipeline(build)
    sides = ["--base", "current", "--candidate", str(build)]
    status = main(["gate", *sides, "cases.py", "--backend", "refbackend"])
    out = capsys.readouterr().out
    assert (status, out.split(";")[0]) == (0, "SAFE: no regression"), out
    assert re.search(r"pipeline of refbackend: torch-e2e's copy .* -> the build's own", out)
    assert "the ONNX importer: none of these backends" in out

    # The same build with our copy does fail, although the cache has what its own passes made.
    own.unlink()
    run = ["run", "cases.py", "--backend", "refbackend", "--results", "copy.jsonl"]
    status, printed = e2e(Path.cwd(), *run, PYTHONPATH=str(build))
    assert (status, "caution: this may be drift" in printed) == (1, True), printed
    assert main(["diff", "artifacts/gate/base.jsonl", "copy.jsonl"]) == 1
    assert "refbackend, 1 regression after lowering: this may be drift" in capsys.readouterr().out


def test_a_change_of_torch_mlir_brings_in_the_sweep_unless_told_not_to(tmp_path, monkeypatch):
    def run(runner, *_):
        asked.append([word for word in runner.selection.rest if word.startswith("--sweep")])
        raise UserError("that is all")

    asked = []
    monkeypatch.setattr(Runner, "run", run)
    build = builds.build(tmp_path / "build", "extras/fx_importer.py", "# Changed.")
    gate = ["gate", "--base=current", f"--candidate={build}", "--backend=refbackend-undecomposed"]
    assert (main(gate), main([*gate, "--no-sweep"])) == (2, 2)
    assert asked == [["--sweep=refbackend-undecomposed"], []]
    smoke = Selection(rest=["--tier", "smoke"])
    assert smoke.with_sweep(["refbackend"]) == smoke
