"""The whole gate, on the real torch-mlir and a build of it whose importer is wrong."""

import importlib.util
import os
import shutil
from pathlib import Path

from e2e.cli import main
from e2e.results.file import read_run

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

_right_name = _get_mlir_op_name_for_schema


def _get_mlir_op_name_for_schema(schema):
    return _right_name(schema).replace("aten.add.", "aten.sub.")
"""


def test_a_bug_in_the_importer_is_blocked(tmp_path, capsys):
    (installed,) = importlib.util.find_spec("torch_mlir").submodule_search_locations
    build = tmp_path / "build"
    # Links, as in a CMake build.
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(installed, build / "torch_mlir", copy_function=os.symlink, ignore=ignore)
    importer = build / "torch_mlir/extras/fx_importer.py"
    source = importer.read_text()
    importer.unlink()
    importer.write_text(source + BUG)
    Path("cases.py").write_text(CASES)

    # The sides share a cache, which must not hand the base's right code to the candidate.
    sides = ["--base", "current", "--candidate", str(build)]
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
    ir = Path("artifacts/gate/candidate/Add_basic/refbackend").glob("*.torch.mlir")
    assert "torch.aten.sub.Tensor" in next(ir).read_text()
