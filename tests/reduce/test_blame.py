"""From what each backend does to the component at fault."""

from dataclasses import replace

import pytest

from e2e.reduce.blame import blame
from e2e.reduce.evidence import PATHS, Evidence
from e2e.results.records import Mismatch, Outcome, Result, Stage

WRONG = Result("A", "", Outcome.MISMATCH, Stage.COMPARE, "output result")
WRONG = replace(WRONG, mismatches=[Mismatch(1, "output", "result", "eager 1, compiled 2")])
OTHERWISE = replace(WRONG, mismatches=[Mismatch(1, "output", "result", "eager 1, compiled 3")])
WHEEL = "refbackend linalg-iree tosa-iree stablehlo-iree imported-iree"
IREE = "iree-llvm-cpu functional-iree imported-iree linalg-iree"


def blamed(backend, failing, failed=WRONG, others=None, mlir="", base=None):
    def run(name):
        if name in failing.split():
            return replace(others or failed, backend=name)
        return Result("A", name, Outcome.PASS)

    evidence = Evidence(replace(failed, backend=backend), list(PATHS), run)
    return blame(base or backend, evidence, mlir)


@pytest.mark.parametrize(
    ("backend", "failing", "suspect"),
    [
        ("refbackend", " ".join(PATHS), "PyTorch's export"),
        ("refbackend", f"{WHEEL} decomposed-torch", "PyTorch's decompositions"),
        ("refbackend", WHEEL, "torch-mlir's FX importer"),
        ("refbackend", "linalg-iree", "torch-mlir's lowering to linalg"),
        ("refbackend", "", "torch-mlir's reference backend"),
        ("iree-llvm-cpu", f"{WHEEL} {IREE}", "torch-mlir"),
        ("iree-llvm-cpu", IREE, "IREE"),
        ("linalg-iree", IREE, "IREE"),
        ("theirs", "", "theirs"),
    ],
)
def test_the_evidence_decides(backend, failing, suspect):
    assert blamed(backend, failing).suspects == [suspect]


@pytest.mark.parametrize("backend", ["iree-llvm-cpu", "tosa-iree"])
def test_the_evidence_does_not_decide(backend):
    assert str(blamed(backend, "")).startswith("the evidence does not decide between")


def test_other_wrong_values_are_not_a_shared_fault():
    assert len(blamed("iree-llvm-cpu", f"{WHEEL} {IREE}", others=OTHERWISE).suspects) == 2


def test_flags_are_blamed_if_the_base_passes():
    assert blamed("fast", "", base="refbackend").suspects == ["the compiler flags of fast"]


def test_an_assertion_in_the_lowered_mlir_is_the_lowerings():
    crash = Result("A", "", Outcome.CRASH, Stage.RUN, "SIGABRT", "crashed at run\n  is zero")
    assert len(blamed("refbackend", "", crash).suspects) == 2
    found = blamed("refbackend", "", crash, mlir='cf.assert %0, "is zero"')
    assert found.suspects == ["torch-mlir's lowering to linalg"]
