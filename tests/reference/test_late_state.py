"""State that first appears in a call, or lives outside the module."""

import functools
import logging
import queue

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from e2e import function_case, register_test_case, training_case
from tests.in_process import Altered, outer_sum

LAST, CALLS, COUNTS, MEMO = None, 0, np.zeros(2), {}
TOTAL = torch.zeros(4, 4)
MODEL = nn.BatchNorm1d(4)


class Holding(nn.Module):
    """Holds `held`, and lets `step(self, value)` do anything with a value that may be wrong."""

    shared = None
    count = 0

    def __init__(self, held, step):
        super().__init__()
        self.held, self.step = held, step

    def forward(self, x):
        self.step(self, outer_sum(x))
        return x + 1


def three_calls(step, held=lambda: None):
    @register_test_case(lambda: Holding(held(), step))
    def Steps(module, tu):
        for _ in range(3):
            module(tu.rand(4, 4))


def from_none(self, value):
    self.held = value if self.held is None else self.held + value


def to_none(self, value):
    self.held = None if self.held is not None else value


def as_new_buffer(self, value):
    self.register_buffer("new", value)


def in_global(self, value):
    global LAST
    LAST = value if LAST is None else LAST + value


def in_class(self, value):
    type(self).shared = value


def in_default(self, value, kept=[]):  # noqa: B006
    kept.append(value)


def in_function(self, value):
    in_function.last = value


def in_closure():
    total = torch.zeros(4, 4)

    def step(self, value):
        nonlocal total
        total = total + value

    return step


@pytest.mark.parametrize(
    ("step", "held", "name"),
    [
        (from_none, lambda: None, "held"),
        (lambda self, v: setattr(self, "held", self.held + v), lambda: 0, "held"),
        (lambda self, v: self.held.update(k=v), lambda: {"k": torch.ones(1)}, "held['k']"),
        (to_none, lambda: torch.ones(4, 4), "held"),
        (as_new_buffer, lambda: None, "new"),
        (lambda self, v: self.held.append(v), list, "held[0]; state held[1]; state held[2]"),
        (lambda self, v: self.held.setdefault("a", v).add_(1), dict, "held['a']"),
        (lambda self, v: self.held[0](v), lambda: [nn.BatchNorm1d(4)], "held[0].running_mean"),
        (in_global, lambda: None, "LAST"),
        (lambda self, v: TOTAL.add_(v), lambda: None, "TOTAL"),
        (lambda self, v: MODEL(v), lambda: None, "MODEL.running_mean"),
        (in_class, lambda: None, "Holding.shared"),
        (in_default, lambda: None, "in_default.__defaults__[0][0]"),
        (in_function, lambda: None, "in_function.last"),
        (in_closure(), lambda: None, "total"),
    ],
)
def test_a_tensor_is_compared_wherever_a_call_keeps_it(seen, step, held, name):
    three_calls(step, held)
    assert seen().startswith(f"state {name}")
    assert (LAST, Holding.shared, TOTAL.any(), MODEL.running_mean.any()) == (None, None, 0, 0)


def test_state_from_none_takes_one_further_entry_and_comes_from_compiled_code(run):
    class Spoils(Altered):
        """Only its first call is wrong."""

        def call(self, entry, args):
            results, after = super().call(entry, args)
            return [results[0], results[1] + (entry.name == "forward_0")], after

    three_calls(from_none)
    assert run().entries == 2
    assert [mismatch.call for mismatch in run(Spoils()).mismatches] == [1, 2, 3]


def test_a_scenario_may_reset_such_state(seen):
    @register_test_case(lambda: Holding(None, from_none))
    def Resets(module, tu):
        for _ in range(2):
            module(tu.rand(4, 4))
            module(tu.rand(4, 4))
            module.held = None

    assert seen() == "state held"


class Tap:
    def __init__(self):
        self.outputs = []

    def __call__(self, layer, args, output):
        self.outputs.append(outer_sum(output))


@pytest.mark.parametrize("kind", ["closure", "object", "global hook"])
def test_activations_that_the_scenario_has_a_hook_keep_are_compared(seen, kind):
    @register_test_case(lambda: nn.Sequential(nn.Linear(4, 4), nn.ReLU()))
    def Taps(module, tu):
        kept = {}

        def keep(layer, args, output):
            kept["last"] = outer_sum(output)

        module(tu.rand(4, 4))
        register = module[0].register_forward_hook
        if kind == "global hook":
            register = nn.modules.module.register_module_forward_hook
        with register(Tap() if kind == "object" else keep):
            module(tu.rand(4, 4))
        module(tu.rand(4, 4))

    assert seen().endswith(".outputs[0]" if kind == "object" else "kept['last']")


class Builds(nn.Module):
    def __init__(self):
        super().__init__()
        self.built = False

    def forward(self, x):
        if not self.built:
            self.layer, self.built = nn.Linear(x.shape[1], 4), True
        return self.layer(x)


@pytest.mark.parametrize("lazy", [lambda: nn.LazyLinear(4), nn.LazyBatchNorm1d, Builds])
def test_a_lazy_module_is_tested_with_the_rest_as_the_factory_left_it(run, seen, lazy):
    @register_test_case(lambda: nn.Sequential(lazy(), Holding(None, from_none)))
    def Lazy(module, tu):
        for _ in range(2):
            module(tu.rand(4, 4))

    assert (seen(), run(Altered()).entries) == ("state 1.held", 2)


def test_a_training_step_may_have_lazy_layers_and_late_state(seen):
    def remember(self, value):
        from_none(self, value.detach())

    @training_case(
        lambda: nn.Sequential(nn.LazyLinear(4), Holding(None, remember)),
        loss=F.mse_loss,
        optimizer=functools.partial(torch.optim.SGD, lr=0.1, momentum=0.9),
    )
    def Trains(step, tu):
        for _ in range(3):
            step(tu.rand(4, 4), tu.rand(4, 4))

    assert seen() == "state model.1.held"


def test_a_stray_in_an_optimizer_has_the_signature_that_users_have_recorded(run):
    class Lbfgs(torch.optim.LBFGS):
        def step(self):
            super().step(lambda: torch.zeros(()))

    optimizer = functools.partial(Lbfgs, max_iter=1)

    @training_case(lambda: nn.Linear(4, 3), loss=F.mse_loss, optimizer=optimizer)
    def Trains(step, tu):
        for _ in range(3):
            step(tu.rand(5, 4), tu.rand(5, 3))

    assert "tensor from `module.loop.optimizer.state.old_dirs`, where" in run().signature


def count_globally(self, value):
    global CALLS
    CALLS += 1


def count_in_class(self, value):
    Holding.count += 1


@pytest.mark.parametrize(
    ("step", "held", "said"),
    [
        (count_globally, lambda: None, "changes the global `CALLS`"),
        (count_in_class, lambda: None, "changes the class attribute `Holding.count`"),
        (lambda self, v: np.add.at(COUNTS, 0, 1), lambda: None, "changes the global `COUNTS`"),
        (lambda self, v: self.held.fill(2), lambda: np.zeros(2), "the attribute `held`"),
        (lambda self, v: setattr(self, "held", v.numpy()), lambda: None, "NumPy value `held`"),
        (lambda self, v: self.held.put(v), queue.SimpleQueue, "leaves a tensor in `module.held`"),
        (lambda self, v: self.held.add(v), set, "leaves a tensor in `module.held`"),
        (lambda self, v: setattr(self.held, "note", v), lambda: torch.ones(1), "held.note`"),
        (
            lambda self, v: (self.held * v).sum().backward(),
            lambda: nn.Parameter(torch.ones(1)),
            "leaves a gradient in `held.grad`",
        ),
    ],
)
def test_what_cannot_be_compiled_is_refused_by_name(refusal, step, held, said):
    three_calls(step, held)
    assert said in refusal()
    assert (CALLS, Holding.count, COUNTS[0]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda self, v: setattr(logging, "kept", v), "leaves a tensor in `logging.kept`"),
        (lambda self, v: logging.kept.add_(1), "writes to `logging.kept`"),
    ],
)
def test_a_tensor_in_a_library_is_refused_by_name(refusal, monkeypatch, step, said):
    monkeypatch.setattr(logging, "kept", torch.zeros(1), raising=False)
    three_calls(step)
    assert said in refusal()


@functools.cache
def cached_table(size):
    return torch.arange(size).float().cos()


def table_in_dict(size):
    if size not in MEMO:
        MEMO[size] = torch.arange(size).float().cos()
    return MEMO[size]


@pytest.mark.parametrize("table", [cached_table, table_in_dict])
def test_a_memo_of_no_argument_is_a_constant(run, table):
    @function_case(lambda tu: tu.rand(4), lambda tu: tu.rand(4))
    def Memo(x):
        return x * table(len(x))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 1)


def test_what_only_autograd_holds_is_no_state(run):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.double = x * 2
            return x * x

    @function_case(lambda tu: tu.rand(3).requires_grad_())
    def Squares(x):
        return Square.apply(x)

    assert run(Altered()).outcome == "pass"
