"""A schedule is one compilation."""

from functools import partial

import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from e2e import training_case
from tests.in_process import TorchExport

DECAY = partial(lr_scheduler.ExponentialLR, gamma=0.5)
ONE_CYCLE = partial(lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=8)


def train(optimizer, schedule, dtype=torch.float32):
    @training_case(
        lambda: nn.Linear(3, 2, dtype=dtype),
        loss=nn.functional.mse_loss,
        optimizer=optimizer,
        schedule=schedule,
    )
    def Train(step, tu):
        for _ in range(4):
            step(tu.rand(5, 3).to(dtype), tu.rand(5, 2).to(dtype))


def two_groups(parameters):
    return optim.SGD([{"params": parameters[:1]}, {"params": parameters[1:], "lr": 0.3}], lr=0.1)


@pytest.mark.parametrize(
    ("optimizer", "schedule", "dtype"),
    [
        (two_groups, DECAY, torch.float64),
        (partial(optim.SGD, momentum=0.9, nesterov=True), ONE_CYCLE, torch.float32),
        (optim.AdamW, ONE_CYCLE, torch.float32),
        (optim.Adam, partial(lr_scheduler.LambdaLR, lr_lambda=lambda n: n), torch.float32),
        (partial(optim.RMSprop, momentum=0.5), DECAY, torch.float32),
        (partial(optim.Adagrad, lr=torch.tensor(0.1)), DECAY, torch.float32),
    ],
)
def test_every_step_runs_the_same_entry(run, optimizer, schedule, dtype):
    train(optimizer, schedule, dtype)
    result = run()
    assert (result.outcome, result.message, result.entries) == ("pass", "", 1)


def test_a_compiler_that_keeps_the_first_rate_is_caught(run):
    class Frozen(TorchExport):
        def compile(self, program):
            compiled = super().compile(program)
            call, first = compiled.call, program.entries[0].examples[-1]
            compiled.call = lambda entry, args: (call(entry, [*args[:-1], first])[0], args)
            return compiled

    train(partial(optim.SGD, lr=0.1), DECAY)
    assert run(Frozen()).mismatches[0].call == 2


def test_an_optimizer_that_needs_a_number_gets_an_entry_for_each_rate(run):
    class Branching(optim.SGD):
        def step(self):
            return super().step() if self.param_groups[0]["lr"] > 0.02 else None

    train(partial(Branching, lr=0.1), DECAY)
    result = run()
    assert (result.outcome, result.entries) == ("pass", 4)
