"""However a scenario reaches the module's code, and whatever it sets up around a call."""

import copy
import functools
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from e2e import function_case, register_test_case, training_case
from e2e.reference.trace import record
from tests.in_process import Altered, outer_sum


class Outer(nn.Module):
    def forward(self, x):
        return outer_sum(x)


class Helper:
    def compute(self, x):
        return outer_sum(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Outer()])
        self.named = nn.ModuleDict({"a": Outer()})
        self.body = nn.Sequential(Outer(), nn.Tanh())
        self.table = nn.Buffer(torch.ones(4, 4))
        self.function, self.helper, self.scale = outer_sum, Helper(), 1.0

    def forward(self, x):
        return outer_sum(x) * self.scale

    def plain(self, x):
        return x + 1

    def layer(self):
        return self.layers[0]

    def apply_to(self, function, x):
        return function(x)

    def stream(self, x):
        yield outer_sum(x)

    @property
    def sums(self):
        return outer_sum(self.table)

    @staticmethod
    def static(x):
        return outer_sum(x)


def after_a_plain_call(reach):
    @register_test_case(Net)
    def Reaches(module, tu):
        module.plain(tu.rand(4, 4))
        reach(module, tu.rand(4, 4))


@pytest.mark.parametrize(
    "reach",
    [
        lambda m, x: m.to("cpu")(x),
        lambda m, x: m.float().cpu().requires_grad_(False).eval().forward(x),
        lambda m, x: m.__call__(x),
        lambda m, x: [layer(x) for layer in m.layers],
        lambda m, x: m.layers[-1](x),
        lambda m, x: m.body[:1](x),
        lambda m, x: [layer(x) for layer in m.named.values()],
        lambda m, x: next(m.children())[0](x),
        lambda m, x: dict(m.named_modules())["body.0"].forward(x),
        lambda m, x: m.get_submodule("named.a")(x),
        lambda m, x: m.layer()(x),
        lambda m, x: m.apply(lambda each: isinstance(each, Outer) and each(x)),
        lambda m, x: nn.Sequential(m, nn.ReLU())(x),
        lambda m, x: functools.partial(m.forward)(x),
        lambda m, x: torch.compile(m)(x),
        lambda m, x: m.function(x),
        lambda m, x: m.static(x),
        lambda m, x: m.sums,
        lambda m, x: m.apply_to(m.layers[0], x),
        lambda m, x: m.apply_to(m.forward, x),
    ],
)
def test_the_call_is_recorded(seen, reach):
    after_a_plain_call(reach)
    assert seen(Altered) == "output result"


@pytest.mark.parametrize(
    ("reach", "name"),
    [
        (lambda m, x: Net.forward(m, x), "Net.forward"),
        (lambda m, x: copy.deepcopy(m)(x), "Net.forward"),
        (lambda m, x: copy.deepcopy(m.body)(x), "Sequential.forward"),
        (lambda m, x: m.helper.compute(x), "Helper.compute"),
        (lambda m, x: list(m.stream(x)), "Net.stream"),
    ],
)
def test_or_else_it_is_refused_by_name(refusal, reach, name):
    after_a_plain_call(reach)
    assert f"the scenario runs `{name}` in a way that cannot be recorded" in refusal()


def test_the_scenario_gets_the_module_itself_and_may_compute_on_its_own(run):
    @register_test_case(lambda: nn.Sequential(nn.Linear(4, 4)))
    def Own(module, tu):
        assert (type(module), len(module), len(module.state_dict())) == (nn.Sequential, 1, 2)
        x = nn.Linear(4, 4)(tu.rand(2, 4)).detach() @ module[0].weight.detach()
        F.mse_loss(module(x), x).backward()

    result = run()
    assert (result.outcome, result.calls) == ("pass", 1)
    assert "__getattribute__" not in vars(nn.Linear)


class Senses(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.ones(()) * torch.is_grad_enabled()


@pytest.mark.parametrize(
    "around",
    [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu", dtype=torch.bfloat16)],
)
def test_what_is_set_up_around_a_call_goes_into_its_entry(run, around):
    @register_test_case(lambda: Senses(8, 4))
    def Around(module, tu):
        module(tu.rand(3, 8))
        with around():
            module(tu.rand(3, 8))
        module(tu.rand(3, 8))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 2), result.message


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.register_forward_hook(lambda layer, args, out: out * 2),
        lambda m: m.register_forward_pre_hook(lambda layer, args: args[0] + 1),
        lambda m: setattr(m, "scale", 3.0),
    ],
)
def test_a_new_hook_or_setting_is_a_further_entry(run, change):
    @register_test_case(Net)
    def Changes(module, tu):
        module(tu.rand(4, 4))
        change(module)
        module(tu.rand(4, 4))
        module(tu.rand(4, 4))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 2), result.message


@pytest.mark.parametrize(
    "change",
    [
        lambda c: setattr(c, "mode", "twice"),
        lambda c: c.names.append("twice"),
        lambda c: c.table["inner"].update(mode="twice"),
        lambda c: c.flags.add("twice"),
    ],
)
def test_so_is_a_setting_that_changes_deep_inside_an_object(run, change):
    class Configured(nn.Module):
        def __init__(self):
            super().__init__()
            self.config = Helper()
            vars(self.config).update(mode="", names=[], table={"inner": {"mode": ""}}, flags=set())

        def forward(self, x):
            c = self.config
            return x * (1 + ("twice" in [c.mode, *c.names, c.table["inner"]["mode"], *c.flags]))

    @register_test_case(Configured)
    def Changes(module, tu):
        module(tu.rand(4))
        module(tu.rand(4))
        change(module.config)
        module(tu.rand(4))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 2), result.message


def test_both_branches_of_a_cond_are_in_one_entry(run):
    @function_case(lambda tu: tu.rand(4, 4), lambda tu: -tu.rand(4, 4))
    def Branches(x):
        return torch.cond(x.sum() > 0, torch.sin, lambda t: outer_sum(t), (x,))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 1), result.message


def test_a_loop_runs_as_often_as_its_data_says(cases, run):
    @function_case(lambda tu: torch.ones(4), lambda tu: torch.ones(4) * 4)
    def Halves(x):
        start = torch.zeros((), dtype=torch.int64)
        return torch.while_loop(lambda n, t: t.sum() > 1, lambda n, t: (n + 1, t / 2), (start, x))

    assert [call.after.output["result[0]"] for call in record(cases["Halves"]).calls] == [2, 4]
    assert (run().outcome, run().entries) == ("pass", 1)


def test_a_scheduler_that_needs_the_loss_gets_it(cases, run):
    @training_case(
        lambda: nn.Linear(4, 3),
        loss=F.mse_loss,
        optimizer=lambda p: torch.optim.Adam(p, lr=0.1),
        schedule=lambda o: torch.optim.lr_scheduler.ReduceLROnPlateau(o, factor=0.5, patience=0),
    )
    def Plateau(step, tu):
        for k in range(3):
            step(tu.rand(5, 4), tu.rand(5, 3) * 10**k)

    rates = [call.mode.groups[0]["lr"] for call in record(cases["Plateau"]).calls]
    assert (rates, run().outcome) == ([0.1, 0.1, 0.05], "pass")


def test_torch_compile_gets_each_entry_as_one_graph(run):
    graphs = []

    class Dynamo(Altered):
        def call(self, entry, args):
            def compiler(graph, examples):
                graphs.append(graph)
                return graph

            return torch.compile(entry.function, backend=compiler, fullgraph=True)(*args), args

    @register_test_case(lambda: nn.Linear(4, 2))
    def Sizes(module, tu):
        for size in range(2, 12):
            module(tu.rand(size, 4))

    assert (run(Dynamo()).outcome, len(graphs)) == ("pass", 10)


def test_a_scenario_may_be_written_inside_the_class(run):
    class Inside(Outer):
        @register_test_case(lambda: Inside())
        def Scenario(module, tu):
            module(tu.rand(4, 4) + 1)

    assert run(Altered()).outcome == "pass"


@pytest.mark.parametrize("at_first", [True, False])
def test_a_layer_may_be_frozen_or_thawed_between_steps(run, at_first):
    def net():
        layers = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 2))
        layers[0].requires_grad_(at_first)
        return layers

    @training_case(net, loss=F.mse_loss, optimizer=lambda p: torch.optim.SGD(p, lr=0.1))
    def Train(step, tu):
        step(tu.rand(4, 3), tu.rand(4, 2))
        step.model[0].requires_grad_(not at_first)
        step(tu.rand(4, 3), tu.rand(4, 2))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 2), result.message


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
def test_random_numbers_of_the_host_are_named(refusal, draw):
    @function_case(lambda tu: tu.rand(3), lambda tu: tu.rand(3))
    def Jitter(x):
        return x + draw()

    assert "Python's or NumPy's random numbers" in refusal()


def test_a_draw_that_changes_no_value_is_harmless(run):
    @function_case(lambda tu: tu.rand(3))
    def LayerDrop(x):
        return x if random.random() < 0 else x * 2

    assert run().outcome == "pass"
