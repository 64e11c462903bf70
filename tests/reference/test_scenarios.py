"""What scenarios may do, and what makes a case invalid."""

import contextlib
import itertools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from e2e import annotate_args, function_case, register_test_case, training_case
from e2e.errors import HarnessError
from e2e.isolation.skipping import Skipped
from e2e.reference.trace import record
from tests.in_process import Altered


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(()))

    def forward(self, x, *, scale=1):
        self.total += x.sum() * scale
        return {"total": self.total.clone(), "rest": (None, [x + 1, 3])}

    @annotate_args([None, ([-1], torch.float32, True)])
    def dynamic(self, x):
        return self.forward(x)


def test_state_carries_across_methods_shapes_and_scalars(cases, run):
    @register_test_case(Total)
    def Mixed(module, tu):
        module(torch.ones(2))
        module(torch.ones(2))
        module(torch.ones(3))
        module.forward(x=torch.ones(3), scale=2)
        module.dynamic(torch.ones(4))

    totals = [call.after.state["total"] for call in record(cases["Mixed"]).calls]
    assert totals == [2, 4, 7, 13, 17]
    result = run()
    assert (result.outcome, result.calls, result.entries) == ("pass", 5, 4)


@pytest.mark.parametrize(("static", "entries"), [(False, 1), (True, 3)])
def test_a_dynamic_size_is_one_entry_unless_shapes_are_static(run, static, entries):
    @register_test_case(Total)
    def Sizes(module, tu):
        for size in (4, 2, 7):
            module.dynamic(tu.rand(size))

    result = run(static_shapes=static)
    assert (result.outcome, result.entries) == ("pass", entries)


def test_a_size_that_the_program_branches_on_gets_another_entry(run):
    @function_case(lambda tu: tu.rand(3), lambda tu: tu.rand(9), lambda tu: tu.rand(4), dynamic=[0])
    def Branches(x):
        return x * 2 if len(x) > 5 else x + 2

    result = run()
    assert (result.outcome, result.entries >= 2) == ("pass", True)


def test_a_wrong_leaf_is_named_by_its_path(run):
    @register_test_case(Total)
    def Nested(module, tu):
        module(tu.rand(2))

    result = run(Altered(lambda results: [results[0], results[1] + 1, *results[2:]]))
    assert result.signature == "output result['rest'][1][0]"
    assert result.message.splitlines()[0] == "wrong output after call 1 of 1"
    assert result.message.splitlines()[-1] == "  arguments and state match"


def test_overlapping_arguments_stay_views_of_one_tensor(run):
    def overlapping(tu):
        base = tu.rand(6)
        return base[:4], base[2:]

    @function_case(overlapping)
    def Overlap(a, b):
        a.mul_(2)
        return b + 0

    result = run()
    assert (result.outcome, list(result.help)) == ("pass", ["aliases-from-base"])


def test_a_training_trace_is_the_ordinary_loop(cases):
    def adam(parameters):
        return torch.optim.Adam(parameters, lr=0.1)

    x, y = torch.arange(8.0).view(4, 2), torch.ones(4, 1)

    @training_case(lambda: nn.Linear(2, 1), loss=F.mse_loss, optimizer=adam)
    def Train(step, tu):
        for _ in range(3):
            step(x, y)

    torch.manual_seed(0)
    model = nn.Linear(2, 1)
    optimizer = adam(model.parameters())
    for call in record(cases["Train"]).calls:
        optimizer.zero_grad()
        F.mse_loss(model(x), y).backward()
        optimizer.step()
        assert call.after.state["model.weight"].equal(model.weight)
        assert call.after.state["optimizer.bias.exp_avg"].equal(
            optimizer.state[model.bias]["exp_avg"]
        )


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (lambda module, tu: None, "the scenario never calls the module"),
        (lambda module, tu: module("text"), "eager raises AttributeError"),
        (
            lambda module, tu: (setattr(module, "total", tu.rand()), module(tu.rand(1))),
            "changed `total` outside a call",
        ),
        (lambda module, tu: module.double()(tu.rand(1)), "do that in the factory"),
        (lambda module, tu: pytest.fail("on purpose"), "eager raises Failed: on purpose"),
        (lambda module, tu: (module.total.add_(1), module(tu.rand(1))), "changed `total` outside"),
    ],
)
def test_a_case_at_fault_is_invalid(run, scenario, cause):
    scenario.__name__ = "AtFault"
    register_test_case(Total)(scenario)
    result = run()
    assert (result.outcome, result.stage) == ("invalid", "eager")
    assert cause in result.signature


def test_a_program_that_pytorch_cannot_repeat_blames_no_compiler(run):
    counter = itertools.count()

    @function_case(lambda tu: tu.rand(3))
    def Drifts(x):
        return x + next(counter)

    assert run().outcome == "invalid"


def test_an_optimizer_that_counts_in_python_blames_no_compiler(run):
    @training_case(
        lambda: nn.Embedding(4, 2, sparse=True), loss=F.mse_loss, optimizer=torch.optim.SparseAdam
    )
    def Sparse(step, tu):
        step(tu.randint(3, high=4), tu.rand(3, 2))

    result = run()
    assert (result.outcome, "`step` as a Python number" in result.signature) == ("invalid", True)


def test_a_case_with_nothing_to_compare_is_invalid(run):
    @function_case(lambda tu: ())
    def Nothing():
        return None

    assert "no output, argument or state" in run(Altered()).signature


def test_a_bug_in_a_driver_is_no_outcome(run):
    class Buggy:
        def compile(self, program):
            return program.no_such_attribute

    function_case(lambda tu: tu.rand(3))(F.softsign)
    with pytest.raises(HarnessError, match="no_such_attribute"):
        run(Buggy())


@pytest.mark.parametrize(
    ("mark", "skips"),
    [
        (pytest.mark.skip("not today"), True),
        (pytest.mark.skipif(True, reason="not today"), True),
        (pytest.mark.skipif(False, reason="not today"), False),
    ],
)
def test_a_case_may_be_marked_to_skip(run, mark, skips):
    @mark
    @function_case(lambda tu: tu.rand(3))
    def Marked(x):
        return x + 1

    with pytest.raises(Skipped, match="not today") if skips else contextlib.nullcontext():
        assert run(Altered()).outcome == "pass"
