import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from e2e import Tolerance, function_case, register_test_case
from e2e.errors import HarnessError
from e2e.judge.closeness import differing
from e2e.results.severity import why_answer_is_worse
from tests.in_process import Altered


@pytest.fixture
def judged(run):
    """The result of a case that returns `eager`, on a backend that returns `compiled`."""

    def judge(eager, compiled, **options):
        @function_case(lambda tu: eager.clone(), **options)
        def Returns(x):
            return x.clone()

        return run(Altered(lambda _: compiled if isinstance(compiled, list) else [compiled]))

    return judge


T = torch.tensor


@pytest.mark.parametrize(
    ("eager", "compiled", "detail"),
    [
        (T([1.0, 2.0]), T([1.0, 2.002]), "f32[2]: 1 of 2 values differ, first at [1]"),
        (T([1e-20, 2e-20]), T([0.0, 0.0]), "2 of 2 values differ"),
        (T([1e9, 1.0, 2.0]), T([1e9, 1.0, 2.1]), "1 of 3 values differ"),
        (T([1.0, 2.0]), T([[1.0, 2.0]]), "is f32[2] in eager, f32[1,2] compiled"),
        (T([1.0]), T([1.0], dtype=torch.float64), "is f32[1] in eager, f64[1] compiled"),
        (T([2**40]), T([2**40 + 1]), "eager 1099511627776, compiled 1099511627777"),
        (T([True, False]), T([True, True]), "eager False, compiled True"),
        (T([math.nan]), T([0.0]), "eager nan, compiled 0.0"),
        (T([1.0]), T([math.nan]), "eager 1.0, compiled nan"),
        (T([math.inf]), T([-math.inf]), "eager inf, compiled -inf"),
        (T([math.inf]), T([3e38]), "eager inf"),
        (T([1 + 1e-8], dtype=torch.float64), T([1.0], dtype=torch.float64), "values differ"),
        (T([1j]), T([-1j]), "values differ"),
        (torch.zeros(0, 2), torch.zeros(0, 3), "f32[0,3] compiled"),
        (T([1.0, 0.0, 2.0]), T([1.0, 1e-7, 2.0]), "1 of 3 values differ"),
        (T([-1e9, -1e9, 2.0]), T([-1e9, -1e9, 2.1]), "1 of 3 values differ"),
    ],
)
def test_wrong_values(judged, eager, compiled, detail):
    result = judged(eager, compiled)
    assert (result.outcome, result.stage) == ("mismatch", "compare")
    assert detail in result.message


@pytest.mark.parametrize(
    ("eager", "compiled"),
    [
        (T([math.nan, math.inf, -math.inf, 0.0]), T([math.nan, math.inf, -math.inf, -0.0])),
        (T([1.0], dtype=torch.float16), T([1.002], dtype=torch.float16)),
    ],
)
def test_rounding_passes(judged, eager, compiled):
    assert judged(eager, compiled).outcome == "pass"


def test_a_pass_records_its_error(judged):
    assert judged(T([1.0]), T([1.00002])).error == pytest.approx(2e-5, rel=0.01)


@pytest.mark.parametrize(("factor", "outcome"), [(1.005, "pass"), (1.02, "mismatch")])
def test_a_case_may_set_its_own_tolerance(judged, factor, outcome):
    own = Tolerance(rtol=0.01, reason="an approximation")
    assert judged(T([3.0]), T([3.0 * factor]), tolerance=own).outcome == outcome


@pytest.mark.parametrize(("factor", "outcome"), [(1, "pass"), (1.001, "mismatch")])
def test_a_long_sum_may_be_reordered_but_not_wrong(run, factor, outcome):
    values = torch.rand(3 * 224 * 224, generator=torch.Generator().manual_seed(0))
    in_sequence = torch.tensor(values.numpy().cumsum()[-1])
    assert in_sequence != values.sum()

    @function_case(lambda tu: values.clone())
    def Sum(x):
        return x.sum()

    assert run(Altered(lambda _: [in_sequence * factor])).outcome == outcome


@pytest.mark.parametrize(
    ("compiled", "outcome"),
    [(0.3, "pass"), (2.0, "invalid"), (1000.0, "mismatch")],
    ids=["exact", "noise", "gross"],
)
def test_where_eager_is_noise_only_the_truth_passes(run, compiled, outcome):
    @function_case(lambda tu: T([0.3]))
    def Cancels(x):
        return (x + 1e8) - 1e8

    assert run(Altered(lambda _: [T([compiled])])).outcome == outcome


def test_a_skipped_update_shows_though_the_value_is_within_tolerance(run):
    class Creeps(nn.Module):
        def __init__(self):
            super().__init__()
            self.w = nn.Buffer(torch.ones(3))

        def forward(self, x):
            self.w -= 1e-5 * x

    class Skips(Altered):
        def state(self):
            return {"w": torch.ones(3)}

    @register_test_case(Creeps)
    def Tiny(module, tu):
        module(torch.ones(3))

    result = run(Skips())
    assert (result.signature, "3 of 3 changes differ" in result.message) == ("state w", True)


@settings(max_examples=60)
@given(values=st.lists(st.floats(1, 10), min_size=1, max_size=8), exponent=st.integers(-25, 25))
def test_at_any_scale_a_thousandth_differs_and_a_millionth_does_not(values, exponent):
    eager = torch.tensor(values) * 10.0**exponent
    assert differing(eager, eager * 1.001).all()
    assert not differing(eager, eager * 1.000001).any()


@pytest.mark.parametrize(("results", "said"), [([], "0 results"), ([T(1.0)] * 2, "2 results")])
def test_a_driver_that_miscounts_results_blames_no_compiler(judged, results, said):
    with pytest.raises(HarnessError, match=f"gave {said} for forward_0, which has 1"):
        judged(T(1.0), results)


@pytest.mark.parametrize(
    ("later", "words"),
    [([40, 41], None), ([41], None), ([40, 41, 42], "3 wrong elements"), ([40, 900], "other elem")],
)
def test_a_wrong_answer_is_worse_with_more_wrong_elements_or_others(run, later, words):
    function_case(lambda tu: torch.ones(1000))(torch.neg)
    base, candidate = (
        run(Altered(lambda r, at=at: [r[0].index_fill(0, T(at), 5)])) for at in ([40, 41], later)
    )
    why = why_answer_is_worse(base, candidate)
    assert words in why if words else why is None


@pytest.mark.parametrize(("buffers", "calls"), [(1, 2), (3, 20), (11, 12)])
def test_a_result_that_a_later_call_overwrites_is_wrong(run, buffers, calls):
    ring = itertools.cycle(torch.zeros(buffers, 3))
    function_case(*[lambda tu: tu.rand(3)] * calls)(torch.neg)
    result = run(Altered(lambda results: [next(ring).copy_(results[0])]))
    assert "result of call 1 was overwritten after it had been returned" in result.message
    assert len(result.mismatches) == calls - buffers
