"""Rounding excuses the elements that it reaches, and no others."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from e2e import function_case, register_test_case, training_case
from tests.in_process import Altered, outer_sum

T = torch.tensor


@pytest.mark.parametrize("fill", [-torch.inf, -1e9, torch.finfo().min, 0.0])
def test_a_fill_loosens_nothing(seen, fill):
    def window(tu):
        distance = torch.arange(16)[:, None] - torch.arange(16)
        return tu.rand(16, 8), tu.rand(16, 16), (distance < 0) | (distance > 3)

    @function_case(window)
    def Masked(x, w, mask):
        return (outer_sum(x) @ w).masked_fill(mask, fill)

    assert seen() == "output result"


def test_a_sum_that_cancels_is_judged_by_its_own_terms(run):
    rows = T([[1000.1, -1000.0, 0.003], [1e-3, -1.1e-3, 3e-5]])

    @function_case(lambda tu: rows.clone())
    def Cancels(x):
        return x.sum(1)

    assert run(Altered(lambda _: [rows.double().sum(1).float()])).outcome == "pass"
    assert "first at [1]" in run(Altered(lambda sums: [sums[0] + 1e-5])).message


def test_a_fourier_transform_may_be_a_product_with_rounded_sines(run):
    signal = torch.linspace(0.1, 0.9, 24) ** 2
    angles = -2 * torch.pi * torch.arange(13.0)[:, None] * torch.arange(24.0) / 24

    @function_case(lambda tu: signal.clone())
    def Sines(x):
        return torch.fft.rfft(x).imag + 0

    naive = angles.sin() @ signal
    assert naive[-1] != 0
    assert run(Altered(lambda _: [naive])).outcome == "pass"
    assert run(Altered(lambda _: [naive + T([0] * 12 + [1e-3])])).outcome == "mismatch"


def test_an_interpolation_may_round_its_coordinates_otherwise(run):
    row = T([8.0, -8.0]).repeat(50)[None, None]

    def resized(x):
        return F.interpolate(x, 149, mode="linear", align_corners=True)

    @function_case(lambda tu: row.clone())
    def Resized(x):
        return resized(x)

    exact = resized(row.double()).float()
    assert not torch.allclose(exact, resized(row), rtol=1e-4, atol=1e-5)
    assert run(Altered(lambda _: [exact])).outcome == "pass"
    assert run(Altered(lambda _: [exact + 1e-2])).outcome == "mismatch"


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (F.logsigmoid, lambda x: x.sigmoid().log()),
        (lambda x: F.mish(-x, inplace=True), lambda x: -x * (1 + (-x).exp()).log().tanh()),
        (lambda x: x.fmod(0.3), lambda x: x - (x / 0.3).trunc() * 0.3),
        (lambda x: torch.logaddexp(-x, 0 * x), lambda x: (1 + (-x).exp()).log()),
        (
            lambda x: F.soft_margin_loss(x, torch.ones(4), reduction="none"),
            lambda x: (1 + (-x).exp()).log(),
        ),
    ],
)
def test_a_functions_usual_formula_may_lose_a_small_results_digits(run, function, formula):
    given = T([8.1003, 9.30001, 11.0, 12.5])

    @function_case(lambda tu: given.clone())
    def Small(x):
        return function(x)

    assert not torch.allclose(formula(given), function(given), rtol=1e-4, atol=0)
    assert run(Altered(lambda _: [formula(given)])).outcome == "pass"
    assert run(Altered(lambda results: [results[0] + 1e-4])).outcome == "mismatch"


@pytest.mark.parametrize(
    ("compiled", "outcome", "unjudged"),
    [
        ([2.0, 0, 0, 0], "pass", [1]),
        ([2.0, 0, 1, 0], "mismatch", [1]),
        ([30.0, 0, 0, 0], "mismatch", []),
    ],
)
def test_one_value_on_a_step_leaves_the_others_judged(run, compiled, outcome, unjudged):
    @function_case(lambda tu: T([0.1, 0.01, 0.02, 0.0]))
    def Floors(x):
        return (x * 30).floor()

    result = run(Altered(lambda _: [T(compiled)]))
    assert (result.outcome, [each.count for each in result.unjudged]) == (outcome, unjudged)


def test_an_exact_value_on_a_step_has_one_right_answer(run):
    @function_case(lambda tu: T([6.0, 1.0, 1.0]))
    def Floors(x):
        return (x / 2).floor()

    assert run(Altered(lambda _: [T([2.0, 0, 0])])).outcome == "mismatch"


@pytest.mark.parametrize(("computed", "outcome"), [(True, "pass"), (False, "mismatch")])
def test_rounding_may_make_computed_values_equal_but_not_given_ones(run, computed, outcome):
    rows = T([[0.1, 0.2, 0.4], [0.3, 0.3, 0.2], [0.7, 0.1, 0.1]])
    means = rows.mean(1)

    @function_case(lambda tu: (rows.clone(), means.clone(), means.nextafter(T(1.0)) * T([1, 2, 2])))
    def Differs(x, given, y):
        return (x.mean(1) if computed else given) != y

    assert run(Altered(lambda _: [T([False, True, True])])).outcome == outcome
    assert run(Altered(lambda _: [T([True, False, True])])).outcome == "mismatch"


def test_an_index_of_nearly_equal_values_may_be_either(run):
    @function_case(lambda tu: T([[0.1, 0.3, 0.0], [0.1, 0.9, 0.0], [0.5, 0.1, 0.0]]))
    def Largest(x):
        return (x * T([3.0, 1.0000001, 1.0])).argmax(1)

    assert run(Altered(lambda _: [T([0, 1, 0])])).outcome == "pass"
    assert run(Altered(lambda _: [T([2, 1, 0])])).outcome == "mismatch"


@pytest.mark.parametrize(("second", "outcome"), [(-0.125, "pass"), (0.125, "mismatch")])
def test_equal_results_of_a_function_may_part_if_their_operands_differ(run, second, outcome):
    @function_case(lambda tu: T([[0.125, second], [0.5, 1.0], [0.25, 2.0]]))
    def Largest(x):
        return x.cos().argmax(1)

    assert run(Altered(lambda _: [T([1, 0, 0])])).outcome == outcome


@pytest.mark.parametrize("truth", [torch.Tensor.bool, lambda x: x.logical_and(x), lambda x: x != 0])
def test_a_value_that_is_only_noise_may_be_zero(run, truth):
    @function_case(lambda tu: T([[0.1, 0.6, -0.7], [0.1, 0.6, -0.699], [0.1, 0.2, 0.3]]))
    def NotZero(x):
        return truth(x[:, 0] + x[:, 1] + x[:, 2])

    assert run(Altered(lambda _: [T([False, True, True])])).outcome == "pass"
    assert run(Altered(lambda _: [T([True, False, True])])).outcome == "mismatch"


def test_a_doubt_in_one_place_voids_no_mismatch_in_another(run):
    @function_case(lambda tu: tu.rand(8))
    def Both(x):
        return (x + 1e8) - 1e8, x[:1] * 2

    assert run(Altered(lambda r: [r[0] + 0.5, r[1]])).outcome == "invalid"
    assert run(Altered(lambda r: [r[0] + 0.5, r[1] + 1])).signature == "output result[1]"


def test_a_bias_before_batch_norm_leaves_the_rest_of_the_step_judged(run):
    @training_case(
        lambda: nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3)),
        loss=F.cross_entropy,
        optimizer=torch.optim.Adam,
    )
    def Trains(step, tu):
        step(tu.rand(6, 4), tu.randint(6, high=3))

    class SkipsLastLayer(Altered):
        def compile(self, program):
            self.first = program.state()["model.3.weight"].clone()
            return super().compile(program)

        def state(self):
            return {**super().state(), "model.3.weight": self.first}

    result = run()
    assert (result.outcome, "values were not judged" in result.message) == ("pass", True)
    assert {each.name.split(".")[1:3] == ["0", "bias"] for each in result.unjudged} == {True}
    assert run(SkipsLastLayer()).signature == "state model.3.weight"


@pytest.mark.parametrize("joined", [False, True])
def test_precision_follows_the_computation(run, joined):
    x = torch.linspace(0.1, 1, 64)

    def both(x, dtype=torch.bfloat16, factor=3.0):
        results = (F.silu(x.to(dtype)) * 1.1 + 0.3).float(), x * factor
        return [torch.cat(results)] if joined else list(results)

    function_case(lambda tu: x.clone())(both)
    in_f32 = run(Altered(lambda _: both(x, torch.float32)))
    assert (in_f32.outcome, in_f32.message) == ("pass", "")
    assert "64 of" in run(Altered(lambda _: both(x, torch.float32, 3.003))).message


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda x: x.bfloat16().float(), torch.linspace(0.1, 1, 64)),
        (lambda x: x.float() * 1.1, torch.linspace(0.1, 1, 64).bfloat16()),
    ],
    ids=["a cast there and back", "bf16 only as the argument"],
)
def test_bf16_that_nothing_is_computed_in_loosens_nothing(run, function, argument):
    function.__name__ = "Casts"
    function_case(lambda tu: argument.clone())(function)
    assert run(Altered(lambda r: [r[0] * 1.002])).outcome == "mismatch"


@pytest.mark.parametrize(("row", "calls"), [(0, [3, 4]), (2, [3, 4]), (30, [3, 4]), (None, [])])
def test_a_cache_is_judged_in_its_old_rows_too(run, row, calls):
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.ones(32, 8))

        def forward(self, at, x):
            self.rows.index_copy_(0, at, x)

    class Spoils(Altered):
        looks = 0

        def state(self):
            self.looks += 1
            rows = super().state()["rows"].clone()
            rows[: self.looks] *= 1 + 1e-6
            if row is not None and self.looks >= 3:
                rows[row, 5] *= 1.01
            return {"rows": rows}

    @register_test_case(Cache)
    def Fills(module, tu):
        for at in range(4):
            module(torch.tensor([at]), tu.rand(1, 8))

    assert [(m.call, m.index) for m in run(Spoils()).mismatches] == [(n, (row, 5)) for n in calls]


@pytest.mark.parametrize(("compiled", "outcome"), [(0.0, "pass"), (1e-12, "mismatch")])
def test_a_product_in_f64_that_cancels_may_be_fused_or_not(run, compiled, outcome):
    @function_case(lambda tu: (T([-1.0, 1, 2]).double(), T([1.5, 2, 4]).double()))
    def Cancels(start, end):
        return start.lerp(end, 0.4)

    def first_is(results):
        results[0][0] = compiled
        return results

    assert run(Altered(first_is)).outcome == outcome


def test_subnormal_values_may_be_flushed_however_many_they_are(run):
    @function_case(lambda tu: T([-100.0, -101, -99, -200, 0]))
    def Underflows(x):
        return x.exp()

    assert run(Altered(lambda _: [T([0.0, 0, 0, 0, 1])])).outcome == "pass"
    assert run(Altered(lambda _: [T([0.0, 0, 0, 0, 1.001])])).outcome == "mismatch"


def second_of_a_list(*operands, value):
    return torch._foreach_addcdiv(*([torch.ones(3), each] for each in operands), value)[1]


@pytest.mark.parametrize("function", [torch.addcdiv, torch.Tensor.addcdiv_, second_of_a_list])
@pytest.mark.parametrize(
    ("compiled", "outcome"),
    [([-1.49e-8, 0], "pass"), ([1e-5, 0], "mismatch"), ([0, -1.49e-8], "mismatch")],
)
def test_an_exact_result_may_come_through_a_rounded_quotient(run, function, compiled, outcome):
    """Eager multiplies first, and gets 0 twice. A sixth is rounded, and a quarter is not."""

    @function_case(lambda tu: (T([0.5, 0.75, 1, 2]), T([0.5, 0.5, 1, 1]), T([3.0, 2, 1, 1])))
    def Cancels(x, above, below):
        return function(x.clone(), above, below, value=-3)

    assert run(Altered(lambda _: [T([*compiled, -2, -1])])).outcome == outcome
