"""Variants of one fault count once, and different faults do not."""

import types

import pytest
import torch

from e2e.fuzz import fingerprint
from e2e.fuzz.findings import FuzzFinding, by_root_cause
from e2e.fuzz.fingerprint import Fingerprint
from e2e.gate.since import Since
from e2e.reduce.failure import WrongValue
from e2e.results.records import Cause, Outcome, Stage
from e2e.sketch.records import Call, Method, Sketch, Step
from e2e.sketch.worker.evaluation import facts
from e2e.sketch.worker.tensors import to_data

WRONG = Cause(Outcome.MISMATCH, Stage.COMPARE, "output result")


def cause(program, wrong="r", value=1.0, **dynamic):
    steps = [Step(code, "") for code in program.split("; ")]
    method = Method(["x", "y"], steps, ["r"], dynamic=dynamic)
    arguments = dict.fromkeys("xy", to_data(torch.full([2, 2], value)))
    sketch = Sketch({"forward": method}, [Call("forward", arguments)])
    return fingerprint.of_program(
        sketch, facts(sketch), WRONG, WrongValue(wrong, wrong == "r", "values")
    )


def test_a_fault_of_fusion_is_one_with_any_operators_of_the_same_families():
    outer = cause("n = x.sum(1); c = n[:, None]; r = c + n")
    assert outer == cause("n = x.amax(0); a = n.unsqueeze(0); b = n.unsqueeze(1); r = a.gt(b)")
    assert outer == cause("n = F.avg_pool1d(x, 2); c = n.t(); r = c + n")
    assert outer != cause("r = x.sum(1)") != cause("r = x.amax(1)")


def test_an_overwritten_operand_is_one_fault_whatever_overwrites_it():
    assert cause("r = x.clone(); r[1] = 5", "x") == cause("r = x.slice_scatter(y)", "x")
    assert cause("x[1] = 5; r = x + 1", "x") != cause("r = x.slice_scatter(y)", "x")


def test_a_reshape_of_dynamic_sizes_is_one_fault_beside_any_operator():
    regrouped = cause("r = x.reshape(1, -1)", x=[0, 1])
    assert regrouped == cause("t = x.nansum(1); r = t.view(1, -1)", x=[0, 1])
    assert regrouped != cause("r = x.nansum(1)", x=[0, 1])
    assert cause("r = x.reshape(1, -1)") != cause("t = x.nansum(1); r = t.view(1, -1)")


def test_a_fault_at_extreme_values_is_another_than_one_at_ordinary_values():
    tiny = cause("r = x.tanh()", value=1e-7)
    assert tiny == cause("r = x.tanh()", value=1e-20) != cause("r = x.tanh()")


def test_a_negative_dimension_is_one_fault_however_it_is_spelt():
    spelt = "t20 = x + 1; i = (y - 1).long(); r = aten.scatter.src(t20, -2, i, y)"
    assert cause(spelt) == cause("i = (y - 1).long(); r = x.gather(-1, i)")


def test_folding_a_constant_is_one_fault_but_a_constant_in_a_product_is_another():
    folded = cause("x.fill_(86); r = x == 86")
    assert folded == cause("t = torch.full_like(x, 2); u = t[0]; r = F.celu(u)")
    assert folded != cause("t = torch.full_like(x, 2); r = t @ y")
    assert folded != cause("x.fill_(86); x[0] = y[0]; r = x == 86")
    assert folded != cause("r = x + 1; x.fill_(86)")


def test_a_fault_of_a_pair_is_that_pairs():
    assert cause("t = x * y; r = t.tanh()") != cause("t = x + y; r = t.tanh()")


def test_only_a_specific_signature_is_a_cause():
    def refusal(sizes):
        return fingerprint.of_cause(Cause(Outcome.ERROR, Stage.LOWER, f"bad tensor<{sizes}>"))

    assert refusal("3x4xf32") == refusal("5xf32") != refusal("5xf64")
    assert refusal("[2,3],f32> in @forward_N") == refusal("[],f32> in @other_1")
    assert fingerprint.of_cause(WRONG) is None
    assert fingerprint.of_cause(Cause(Outcome.CRASH, Stage.RUN, "SIGABRT: out of bounds")) is None


NEW, NEWER, ALWAYS = Since("a", "2", True), Since("a", "3", True), Since("a", "1", False)


@pytest.mark.parametrize(
    ("one", "other", "causes"),
    [
        (("sum", [], NEW), ("amax", [], NEW), 1),
        (("sum", ["-O3"], None), ("amax", ["-O3"], None), 1),
        (("sum", [], NEW), ("amax", [], NEWER), 2),
        (("sum", ["-O3"], NEW), ("amax", ["-tile"], NEW), 2),
        (("sum", [], ALWAYS), ("amax", [], ALWAYS), 2),
        (("sum", [], NEW), ("conv2d", [], NEW), 2),
    ],
)
def test_flags_and_releases_join_findings(one, other, causes):
    def finding(operator, flags, since):
        found = Fingerprint("wrong values", frozenset({operator}))
        best = types.SimpleNamespace(sketch=Sketch({}, []))
        return FuzzFinding("", None, found, None, best, flags, 0, since)

    assert len(by_root_cause([finding(*one), finding(*other)])) == causes
