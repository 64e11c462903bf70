"""Where PyTorch leaves the answer open, and where there is none."""

import pytest
import torch
from torch import nn

from e2e import function_case, register_test_case
from tests.in_process import Altered

T = torch.tensor
X = T([2.0, 0, 2, 1, 2, 0, 2, 1])
NAMES = T([10.0, 11, 12, 13, 14, 15, 16, 17])
PLACES = T([0, 1, 0, 0])


@pytest.mark.parametrize(
    ("function", "permitted", "forbidden"),
    [
        (lambda x: x.topk(3).indices, [6, 0, 4], [[6, 6, 4], [6, 0, 3], [6, 0, 8], [-2, 0, 4]]),
        (lambda x: x.topk(5).indices.int(), [4, 6, 0, 2, 7], [[7, 6, 0, 2, 4]]),
        (lambda x: x.topk(5, sorted=False).indices, [7, 6, 0, 2, 4], [[7, 3, 0, 2, 4]]),
        (lambda x: x.topk(5, sorted=False).values, [2, 2, 1, 2, 2], [[2, 1, 1, 2, 2]]),
        (lambda x: x.argsort(), [5, 1, 3, 7, 4, 0, 6, 2], [[5, 1, 3, 7, 4, 0, 6, 6]]),
        (lambda x: x.argsort(descending=True)[1:3], [6, 0], [[6, 6], [6, 3]]),
        (lambda x: x.view(2, 4).argsort(0)[0], [1, 0, 1, 0], [[1, 0, 2, 0]]),
        (lambda x: x.argsort(stable=True), [1, 5, 3, 7, 0, 2, 4, 6], [[5, 1, 3, 7, 0, 2, 4, 6]]),
        (lambda x: x.kthvalue(6).indices, 4, [3]),
        (lambda x: x.median(0).indices, 7, [0]),
        (lambda x: x.mode().indices, 2, [1]),
        (lambda x: x.argmax(), 0, [2]),
        (lambda x: NAMES[x.topk(3).indices] / 2, [8, 5, 7], [[8, 5, 6.5], [8, 8, 7]]),
        (lambda x: NAMES[x.topk(2).indices].sum(), 26, [27]),
        (lambda x: x[:2].index_put([PLACES], NAMES[:4]), [12, 11], [[11, 11], [12, 10]]),
        (lambda x: x[:2].scatter(0, PLACES, NAMES), [10, 11], [[2, 11]]),
        (lambda x: x[:2].index_put([PLACES], NAMES[:4], accumulate=True), [37, 11], [[13, 11]]),
    ],
)
def test_a_permitted_answer_passes_and_a_forbidden_one_fails(run, function, permitted, forbidden):
    function.__name__ = "Ties"
    function_case(lambda tu: X.clone())(function)

    def outcome(answer):
        return run(Altered(lambda results: [T(answer).to(results[0].dtype)])).outcome

    assert outcome(permitted) == "pass"
    assert [outcome(answer) for answer in forbidden] == ["mismatch"] * len(forbidden)


def test_what_follows_from_the_indices_must_agree_with_them(run):
    @function_case(lambda tu: X.clone())
    def Routes(x):
        indices = x.softmax(0).topk(2).indices
        return indices, NAMES[indices].prod()

    assert run(Altered(lambda _: [T([6, 2]), T(16.0 * 12)])).outcome == "pass"
    assert run(Altered(lambda _: [T([6, 2]), T(16.0 * 10)])).signature == "output result[1]"


def test_a_long_sort_of_few_values_may_be_in_any_order(run):
    generator = torch.Generator().manual_seed(0)
    x, order = (
        torch.randint(3, [500], generator=generator),
        torch.randperm(500, generator=generator),
    )
    answer = order[x[order].argsort()]
    function_case(lambda tu: x.clone())(torch.argsort)
    assert run(Altered(lambda _: [answer])).outcome == "pass"
    assert run(Altered(lambda _: [answer.index_fill(0, T(3), answer[4])])).outcome == "mismatch"


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        (torch.nan, "mismatch"),
        (1e30, "mismatch"),
        (-1.0, "mismatch"),
        (7.9, "mismatch"),
        (None, "pass"),
    ],
)
def test_behind_ties_only_what_permitted_answers_can_give_is_excused(run, value, outcome):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randint(3, [4, 64], generator=generator).float()
    weights = torch.rand(64, generator=generator)

    @function_case(lambda tu: (scores.clone(), weights.clone()))
    def Routed(scores, weights):
        return weights[scores.topk(8).indices].sum(1), scores * 2

    largest = weights[scores[0] == 2].topk(8).values.sum()
    first = largest if value is None else value
    result = run(Altered(lambda r: [r[0].index_fill(0, T(0), first), r[1]]))
    assert result.outcome == outcome


@pytest.mark.parametrize(("options", "outcome"), [({}, "mismatch"), ({"check_only": True}, "pass")])
def test_a_check_adds_to_the_comparison_unless_it_says_otherwise(run, options, outcome):
    @function_case(lambda tu: tu.rand(6), check=lambda results: results[0].ndim == 1, **options)
    def Checked(x):
        return x.exp()

    assert run(Altered(lambda r: [r[0] * torch.nan])).outcome == outcome


def test_check_only_needs_a_check(cases):
    with pytest.raises(TypeError, match="needs a check="):
        function_case(lambda tu: tu.rand(6), check_only=True)(torch.exp)


def in_range(results):
    assert all(((result >= 0) & (result < 2)).all() for result in results)


def test_random_numbers_without_a_check_are_named_and_hide_nothing(run, refusal):
    @function_case(lambda tu: tu.rand(64))
    def Draws(x):
        return x + torch.rand_like(x), x * 2

    assert "draws random numbers, and has no check= to judge them by: output result[0]" in refusal()
    assert run(Altered(lambda r: [r[0], r[1] + 1])).signature == "output result[1]"


def test_agreeing_by_chance_is_no_pass(run):
    @function_case(lambda tu: tu.rand(1))
    def Tosses(x):
        return torch.rand_like(x) > 0.5

    assert {run(Altered(lambda _, s=side: [T([s])])).outcome for side in (True, False)} == {
        "invalid"
    }


def test_draws_that_decide_nothing_need_no_check(run):
    function_case(lambda tu: torch.ones(8))(torch.bernoulli)
    assert run().outcome == "pass"


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.noise = nn.Buffer(torch.zeros(2, 64))

    def forward(self, x):
        self.noise[0].uniform_()
        return x + self.noise[0], x * 2


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        (lambda noise: noise, None),
        (lambda noise: noise * 0, "no random values were written"),
        (lambda noise: noise * 9, "the case's check failed"),
        (lambda noise: noise + 0.5, "first at [1,0]"),
    ],
)
def test_a_check_covers_random_writes(run, change, detail):
    class Changes(Altered):
        def state(self):
            return {"noise": change(super().state()["noise"])}

    @register_test_case(Noisy, check=lambda results: in_range([result[0] for result in results]))
    def Writes(module, tu):
        module(tu.rand(64))

    result = run(Changes())
    assert (result.signature, (detail or "") in result.message) == (
        "state noise" * bool(detail),
        True,
    )


def test_results_beside_random_ones_are_still_compared(run):
    @register_test_case(Noisy, check=lambda results: results[0][0].max() < 2)
    def Beside(module, tu):
        module(tu.rand(64))

    assert run(Altered(lambda r: [r[0], r[1] + 1])).signature == "output result[1]"


@pytest.mark.parametrize("returns", [True, False])
def test_a_check_covers_a_random_argument(run, returns):
    class Scales(Altered):
        def call(self, entry, args):
            results, after = super().call(entry, args)
            return results, [after[0] * 9]

    @function_case(lambda tu: torch.zeros(64), check=in_range)
    def Fills(x):
        return [x.uniform_(), None][not returns]

    assert (run().outcome, run(Scales()).signature) == ("pass", "input x")


def test_a_check_that_raises_on_compiled_values_is_a_mismatch(run):
    @function_case(
        lambda tu: tu.rand(4), check=lambda results: torch.multinomial(results[0], 1) < 4
    )
    def Weights(x):
        return torch.rand_like(x)

    result = run(Altered(lambda r: [-r[0]]))
    assert (result.outcome, "check raises RuntimeError" in result.message) == ("mismatch", True)


def half_set(x):
    y = x.new_empty(2, 3)
    y[0] = x
    return y


@pytest.mark.parametrize(
    "function",
    [torch.empty_like, half_set, lambda x: torch.empty(3) * 0, lambda x: half_set(x).int()],
)
def test_uninitialised_memory_is_named(refusal, function):
    @function_case(lambda tu: tu.rand(3))
    def Unset(x):
        return function(x)

    assert "it gives uninitialised memory: output result" in refusal()


def test_the_part_that_is_set_is_judged(run):
    function_case(lambda tu: tu.rand(3))(half_set)
    assert "3 of 6 values differ" in run(Altered(lambda r: [r[0].nan_to_num() + 1])).message


def test_memory_that_is_set_before_it_is_used_is_ordinary(run):
    @function_case(lambda tu: tu.rand(3))
    def Sets(x):
        return half_set(x)[0]

    assert (run().outcome, run().message) == ("pass", "")


class Unset(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Buffer(torch.empty(4, 3))

    def forward(self, x, count):
        self.rows[0] = x
        return self.rows[:count].sum(0)


@pytest.mark.parametrize(("count", "outcome"), [(1, "pass"), (2, "invalid")])
def test_what_the_factory_leaves_unset_matters_once_it_is_read(run, count, outcome):
    @register_test_case(Unset)
    def Reads(module, tu):
        module(tu.rand(3), count)

    result = run()
    assert (result.outcome, "uninitialised" in result.signature) == (outcome, outcome == "invalid")
