"""From what each backend does to the component at fault."""

import functools
from dataclasses import replace

import pytest

from e2e import Component
from e2e.backend.components import components_of
from e2e.backend.discovery import BackendRef, choose_backends
from e2e.config import Config
from e2e.reduce.blame import blame
from e2e.reduce.evidence import Evidence, Standing, others_to_ask
from e2e.results.records import Mismatch, Outcome, Result, Stage

WRONG = Result("A", "", Outcome.MISMATCH, Stage.COMPARE, "output result")
WRONG = replace(WRONG, mismatches=[Mismatch(1, "output", "result", "eager 1, compiled 2")])
OTHERWISE = replace(WRONG, mismatches=[Mismatch(1, "output", "result", "eager 1, compiled 3")])
WHEEL = "refbackend linalg-iree tosa-iree stablehlo-iree imported-iree"
IREE = "iree-llvm-cpu functional-iree imported-iree linalg-iree"
ONNX = "onnx-refbackend onnx-iree onnx-linalg-iree"
READ_BACK = "onnx-read-back onnx-read-back-iree"
OUTSIDERS = ("theirs", "on-fx", "fast", "iree-vmvx")


@functools.cache
def made_of():
    refs = [ref for ref in others_to_ask(BackendRef("a", "", "a")) if "shark" not in ref.name]
    refs += choose_backends(["iree-vmvx"], Config())
    found = {ref.name: components_of(ref.load(), ref.name) for ref in refs}
    found["on-fx"] = [*found["refbackend"][:-1], Component("their runtime")]
    return {**found, "theirs": components_of(object(), "theirs"), "fast": found["refbackend"]}


def blamed(backend, failing, failed=WRONG, others=None, mlir="", flags=()):
    def run(name):
        if name in failing.split():
            return replace(others or failed, backend=name)
        return Result("A", name, Outcome.PASS)

    known = {n: c for n, c in made_of().items() if n == backend or n not in OUTSIDERS}
    evidence = Evidence(replace(failed, backend=backend), list(known), run)
    return blame(known, evidence, mlir, flags)


@pytest.mark.parametrize(
    ("backend", "failing", "suspect"),
    [
        ("refbackend", f"{WHEEL} {IREE} torch-export decomposed-torch", "PyTorch's export"),
        ("refbackend", f"{WHEEL} decomposed-torch", "PyTorch's decompositions"),
        ("refbackend", WHEEL, "torch-mlir's FX importer"),
        ("refbackend", "linalg-iree", "torch-mlir's lowering to linalg"),
        ("refbackend", "", "torch-mlir's reference backend"),
        ("iree-llvm-cpu", f"{WHEEL} {IREE}", "torch-mlir"),
        ("iree-llvm-cpu", IREE, "IREE"),
        ("linalg-iree", IREE, "IREE"),
        ("iree-llvm-cpu", "refbackend linalg-iree", "torch-mlir's lowering to linalg"),
        ("iree-llvm-cpu", "imported-iree functional-iree", "IREE's copy of torch-mlir's lowering"),
        ("onnx-refbackend", f"{ONNX} {READ_BACK} onnx-runtime", "PyTorch's ONNX exporter"),
        ("onnx-refbackend", f"{ONNX} {READ_BACK}", "torch-mlir's ONNX importer"),
        ("onnx-refbackend", ONNX, "torch-mlir's lowering of ONNX"),
        ("onnx-refbackend", f"{ONNX} refbackend linalg-iree", "torch-mlir's lowering to linalg"),
        ("onnx-refbackend", "", "torch-mlir's reference backend"),
        ("onnx-iree", "onnx-read-back-iree", "IREE's copy of the ONNX importer"),
        ("onnx-iree", ONNX, "torch-mlir's lowering of ONNX"),
        ("onnx-runtime", READ_BACK, "ONNX Runtime"),
        ("theirs", "", "theirs"),
        ("theirs", "torch-export", "PyTorch's export"),
        ("on-fx", "", "their runtime"),
        ("on-fx", "refbackend linalg-iree", "torch-mlir's lowering to linalg"),
    ],
)
def test_the_evidence_decides(backend, failing, suspect):
    assert blamed(backend, failing).suspects == [suspect]


@pytest.mark.parametrize("backend", ["iree-llvm-cpu", "tosa-iree"])
def test_the_evidence_does_not_decide(backend):
    assert str(blamed(backend, "")).startswith("the evidence does not decide between")


def test_other_wrong_values_are_not_a_shared_fault():
    assert len(blamed("iree-llvm-cpu", f"{WHEEL} {IREE}", others=OTHERWISE).suspects) == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "shared"),
    [
        ("crash lower SIGSEGV", "crash run SIGSEGV", False),
        ("crash compile SIGSEGV", "crash run SIGABRT", False),
        ("crash compile SIGFPE", "crash compile SIGABRT", False),
        ("crash compile SIGABRT: Assertion a", "crash compile SIGABRT: Assertion b", False),
        ("timeout compile no result", "timeout run no result", False),
        ("timeout compile no result", "timeout compile no result", True),
        ("crash run SIGSEGV", "crash run SIGABRT", True),
        ("crash lower SIGABRT: LLVM ERROR: a", "crash compile SIGABRT: LLVM ERROR: a", True),
    ],
)
def test_two_deaths_are_one_fault_only_by_their_stage_or_their_words(ours, theirs, shared):
    def death(text):
        outcome, stage, signature = text.split(maxsplit=2)
        return Result("A", "ours", Outcome(outcome), Stage(stage), signature)

    evidence = Evidence(death(ours), ["theirs"], lambda _: death(theirs))
    assert (evidence.standing("theirs") is Standing.SAME) == shared


def test_a_crash_at_another_stage_does_not_clear_the_runtime():
    crash = Result("A", "", Outcome.CRASH, Stage.COMPILE, "SIGSEGV")
    found = blamed("on-fx", "refbackend linalg-iree", crash, replace(crash, stage=Stage.RUN))
    assert "their runtime" in found.suspects


def test_the_flags_that_a_failure_needs_are_blamed():
    assert blamed("fast", "", flags=["-a", "-b"]).suspects == ["torch-mlir with `-a` and `-b`"]


def test_a_target_is_blamed_for_what_the_cpu_gets_right():
    assert blamed("iree-vmvx", "").suspects == ["IREE for vmvx"]
    assert blamed("iree-vmvx", IREE).suspects == ["IREE"]


def test_an_assertion_in_the_lowered_mlir_is_the_lowerings():
    crash = Result("A", "", Outcome.CRASH, Stage.RUN, "SIGABRT", "crashed at run\n  is zero")
    assert blamed("refbackend", "", crash).suspects == ["torch-mlir"]
    found = blamed("refbackend", "", crash, mlir='cf.assert %0, "is zero"')
    assert found.suspects == ["torch-mlir's lowering to linalg"]


@pytest.mark.parametrize(
    ("backend", "failing", "stage", "signature", "suspect"),
    [
        ("refbackend", "linalg-iree", "lower", "", "torch-mlir's lowering to linalg"),
        ("refbackend", f"{WHEEL} {IREE}", "lower", "", "torch-mlir's lowering"),
        ("tosa-iree", WHEEL, "import", "", "torch-mlir's FX importer"),
        ("iree-llvm-cpu", "", "export", "", "Turbine's use of export"),
        ("iree-llvm-cpu", "", "import", "", "Turbine's import"),
        (
            "iree-llvm-cpu",
            "",
            "compile",
            "failed to legalize operation 'torch.a'",
            "IREE's copy of",
        ),
    ],
)
def test_a_refusal_is_blamed_on_what_had_started(backend, failing, stage, signature, suspect):
    refusal = Result("A", "", Outcome.ERROR, Stage(stage), signature)
    (found,) = blamed(backend, failing, refusal).suspects
    assert found.startswith(suspect)


def test_the_reason_names_the_evidence():
    assert blamed("on-fx", "").reason.endswith(
        "`refbackend` passes, which clears torch-mlir's FX importer and torch-mlir's lowering to "
        "linalg."
    )
