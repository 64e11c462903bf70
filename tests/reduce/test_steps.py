"""The guilty step, of faults that are planted in a known one and of real ones."""

import shlex

import pytest

from benchmarks.recorded import run
from benchmarks.steps import planted
from benchmarks.steps.__main__ import diagnosis_of, verdict
from e2e.isolation.listing import CATALOGUE
from e2e_backends.diagnosis.passes import single_passes
from e2e_backends.replay.tools import Tools


@pytest.mark.parametrize(
    "plant", [planted.in_torch_mlir, planted.in_what_llvm_is_given, planted.in_iree]
)
def test_a_planted_fault_is_found_in_its_step(plant, tmp_path):
    found = {name: (diagnosis_of(test), label) for name, test, label in plant(tmp_path)}
    assert len(found) > 1
    assert {name: pair[0] for name, pair in found.items() if verdict(*pair) != "right"} == {}


def real(trials, name, folder):
    cases = trials.supervisor.list_cases(sorted(CATALOGUE.glob("[io]*/[a-z]*.py")))
    test = run(trials, next(info for info in cases if info.name == name), folder / "out")
    return diagnosis_of(test), test.folder


def test_a_crash_has_its_pass_its_operator_and_a_lit_test_that_fails(trials_for, tmp_path):
    found, folder = real(trials_for("refbackend"), "Uint8Wrap_basic", tmp_path)
    assert found.step == "the pass `convert-torch-to-linalg`, on `aten.mul.Scalar`"
    assert "SIGSEGV, within `createLinalgPayload" in found.evidence
    line = (folder / found.test).read_text().splitlines()[0].removeprefix("// RUN: ")
    command = shlex.split(line.partition(" | ")[0].replace("%s", found.test))
    assert Tools().run(command, folder).returncode < 0


def test_a_fused_dispatch_is_named_and_gets_a_check_test(trials_for, tmp_path):
    found, folder = real(trials_for("iree-llvm-cpu"), "OuterSum_basic", tmp_path)
    assert "_dispatch_0_reduction_" in found.step
    assert found.ir.count("linalg.generic") == 2
    assert "check.expect_almost_eq_const" in (folder / found.test).read_text()


def test_a_dropped_copy_is_no_dispatchs_fault(trials_for, tmp_path):
    found, _ = real(trials_for("iree-llvm-cpu"), "SnapshotBeforeWrite_basic", tmp_path)
    assert (found.step, "No dispatch" in found.evidence) == ("", True)


def test_a_pipeline_is_split_with_its_nesting_and_options():
    pipeline = "builtin.module(a{x={1,2} y=b},func.func(b,c{z}),d)"
    assert dict(single_passes(pipeline)) == {
        "a": "builtin.module(a{x={1,2} y=b})",
        "b": "builtin.module(func.func(b))",
        "c": "builtin.module(func.func(c{z}))",
        "d": "builtin.module(d)",
    }
