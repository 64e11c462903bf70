"""What a pass in f16 and bf16 means: tensors as a whole, and how strong a pass is."""

import pytest
import torch
from torch import nn

from e2e import Tolerance, function_case, register_test_case
from e2e.judge.closeness import differing
from e2e.judge.exact import Exact
from tests.in_process import Altered

HALVES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=["f16", "bf16"])


def noise(*sizes, dtype=torch.float32):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(sum(sizes))).to(dtype)


def product(dtype):
    x, w = noise(16, 256, dtype=dtype), noise(256, 32, dtype=dtype)

    @function_case(lambda tu: (x.clone(), w.clone()))
    def Product(x, w):
        return x @ w

    return x, w


@HALVES
def test_an_error_that_all_elements_share_shows_though_each_is_close(run, dtype):
    x, w = product(dtype)
    scaled = (x.float() @ w.float() * (1 + 2 * torch.finfo(dtype).eps)).to(dtype)
    assert not differing(x @ w, scaled).any()
    result = run(Altered(lambda _: [scaled]))
    assert (result.outcome, "as a whole it is" in result.message) == ("mismatch", True)
    assert differing(x @ w, scaled, result.mismatches[0].rtol).any()


@HALVES
@pytest.mark.parametrize(("wide", "outcome"), [(True, "pass"), (False, "mismatch")])
def test_a_sum_may_be_in_any_order_but_not_in_half_precision(run, dtype, wide, outcome):
    x, w = product(dtype)
    total = torch.zeros(())
    for k in reversed(range(len(w))):
        total = (total + (x[:, k, None] * w[k]).float()).to(torch.float32 if wide else dtype)
    assert run(Altered(lambda _: [total.to(dtype)])).outcome == outcome


@HALVES
def test_one_wrong_element_shows_among_many_right_ones(run, dtype):
    x, w = product(dtype)
    wrong = x @ w
    wrong[3, 5] += 2
    assert "1 of 512 values differ, first at [3,5]" in run(Altered(lambda _: [wrong])).message


def test_the_exact_answer_passes_where_eager_is_far_from_it(run):
    def accumulated(x):
        total = x[0] * 0
        for row in x:
            total = total + row
        return total

    x = noise(300, 8).abs().bfloat16()
    function_case(lambda tu: x.clone())(accumulated)
    exact = accumulated(x.double()).bfloat16()
    assert differing(accumulated(x), exact).any()
    result = run(Altered(lambda _: [exact]))
    assert (result.outcome, result.unjudged) == ("pass", [])
    assert result.error == pytest.approx(float((exact / accumulated(x) - 1).abs().max()), rel=0.2)


def test_the_exact_run_follows_views_and_writes_and_keeps_the_dtypes():
    def program(x):
        y = x * 3
        y[1:].add_(1000)
        y.view(2, -1)[1].sub_(1000)
        return y[2:] / 3

    x = noise(4, dtype=torch.bfloat16)
    with Exact():
        exact = program(x)
    assert exact.equal(x[2:])
    assert not program(x).equal(x[2:])


def test_the_exact_run_overflows_where_the_program_does():
    with Exact():
        assert (torch.tensor(300.0).half().square() / 300).isinf()


@HALVES
@pytest.mark.parametrize("rows", [1, 16])
def test_an_error_as_large_as_the_sensitivity_is_seen(run, dtype, rows):
    @register_test_case(lambda: nn.Sequential(nn.Linear(32, rows), nn.GELU()).to(dtype))
    def Net(module, tu):
        module(noise(rows, 32, dtype=dtype))

    least = run(Altered()).sensitivity
    assert torch.finfo(dtype).eps / 2 < least < (4 if rows > 1 else 100) * torch.finfo(dtype).eps
    for factor in (1 - 1.2 * least, 1 + 1.2 * least):
        scaled = Altered(lambda r, f=factor: [(r[0].float() * f).to(dtype), *r[1:]])
        assert run(scaled).outcome == "mismatch"


def test_a_tensor_of_mostly_tiny_values_is_still_as_sensitive_as_its_elements(run):
    @function_case(lambda tu: noise(144) - 0.5)
    def Clamp(x):
        return x.bfloat16().clamp_min(1e-12)

    assert run(Altered()).sensitivity == 0.125
    assert run(Altered(lambda results: [results[0] * 1.15])).outcome == "mismatch"


@pytest.mark.parametrize(
    ("options", "dtype", "sensitivity"),
    [
        ({}, torch.float32, 5e-4),
        ({}, torch.int64, 0),
        ({"tolerance": Tolerance(rtol=0.05, atol=0.4, reason="a table")}, torch.float32, 0.15),
        ({"check": lambda _: True, "check_only": True}, torch.float32, None),
    ],
)
def test_the_sensitivity_without_half_precision(run, options, dtype, sensitivity):
    function_case(lambda tu: torch.full([3], 2, dtype=dtype), **options)(torch.square)
    assert run(Altered()).sensitivity == pytest.approx(sensitivity)


def test_a_result_that_is_all_noise_is_not_hidden_by_a_larger_one(run):
    @function_case(lambda tu: tu.rand(64))
    def Both(x):
        return (x[:2] + 1e8) - 1e8, x * 2

    result = run(Altered(lambda r: [r[0] + 2, r[1]]))
    assert (result.outcome, result.signature.endswith("output result[0]")) == ("invalid", True)


class Cache(nn.Module):
    def __init__(self, made):
        super().__init__()
        made.append(self)
        self.project, self.rows = nn.Linear(256, 512), nn.Buffer(torch.zeros(20, 512))
        self.calls = nn.Buffer(torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        self.rows.index_copy_(0, self.calls, self.project(x))
        self.calls += 1


@pytest.mark.parametrize(("error", "outcome"), [(0, "pass"), (1e-3, "mismatch")])
def test_a_long_scenario_is_run_again_only_in_its_first_calls_unless_in_doubt(run, error, outcome):
    class Rounds(Altered):
        def state(self):
            rows = (state := super().state())["rows"].clone()
            rows += 3e-7 * noise(20, 512) * (rows != 0)
            rows[15, 7] += error * (rows[15, 7] != 0)
            return {**state, "rows": rows}

    made = []

    @register_test_case(lambda: Cache(made))
    def Fills(module, tu):
        for _ in range(20):
            module(tu.rand(1, 256, low=-1))

    result = run(Rounds())
    assert (result.outcome, "call 16 of 20" in result.message) == (outcome, bool(error))
    assert (sum(int(each.calls) == 20 for each in made) > 2) == bool(error)


def test_one_small_result_that_has_lost_its_digits_is_not_put_down_to_chance(run):
    x = torch.linspace(0.01, 9, 2000).half()
    x[0] = 0.0004
    function_case(lambda tu: x.clone())(torch.log1p)
    wrong = x.log1p().index_fill(0, torch.tensor(0), 0.0008)
    assert "1 of 2000 values differ" in run(Altered(lambda _: [wrong])).message


def test_five_last_places_are_not_excused_by_runs_that_move_by_one(run):
    x = torch.linspace(0.0674, 9, 400).half()
    function_case(lambda tu: x.clone())(torch.sinh)
    wrong = x.sinh()
    wrong[0] -= 5 * 2**-14
    assert "1 of 400 values differ" in run(Altered(lambda _: [wrong])).message
