"""Depth must not blind: each layer is judged on the inputs that compiled code gave it."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from e2e import function_case, register_test_case, training_case
from e2e.backend.discovery import listed_in_tables
from tests.in_process import Altered

BF16 = torch.bfloat16


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.RMSNorm(96), nn.Linear(96, 384), nn.Linear(384, 96)

    def forward(self, x):
        return x + self.down(F.silu(self.up(self.norm(x))))


def tower(dtype=BF16, depth=12):
    @register_test_case(
        lambda: nn.Sequential(*(Residual() for _ in range(depth)), nn.Linear(96, 50)).to(dtype),
    )
    def Tower(module, tu):
        module(tu.rand(10, 96, low=-2, high=2).to(dtype))


class Planted:
    """A backend whose program has one layer's result changed."""

    def __init__(self, layer, change, backend=None):
        self._layer, self._change, self._backend = layer, change, backend or Altered()

    def compile(self, program):
        layer = program.module.get_submodule(self._layer)
        layer.register_forward_hook(lambda _, args, result: self._change(result, *args))
        return self._backend.compile(program)


class Once(Planted):
    """Refuses the program that returns its layers."""

    def compile(self, program):
        if hasattr(self, "used"):
            raise RuntimeError("too many results")
        self.used = True
        return super().compile(program)


def times(factor):
    return lambda result, *_: result * factor


def nudged(result, *_):
    """As other rounding might leave it."""
    return (result.float() * 1.0025).to(result.dtype)


@pytest.mark.parametrize(
    ("dtype", "factor"), [(BF16, 1.25), (torch.float16, 1.05), (BF16, 1.03)], ids=str
)
def test_one_wrong_layer_of_many_is_named(run, dtype, factor):
    tower(dtype)
    result = run(Planted("6.down", times(factor)))
    assert result.outcome == "mismatch"
    assert result.message.endswith("these are wrong:\n    layer 6.down")
    assert result.signature == ("layer 6.down" if factor < 1.05 else "output result")


def test_a_deep_network_in_f32_does_not_dilute_a_fault(run):
    def layers():
        return nn.Sequential(*(nn.Identity() for _ in range(100)), Apply(lambda x: x + 10))

    @register_test_case(layers)
    def Deep(module, tu):
        module(tu.rand(16, 16))

    # At the result, that is 6e-6 of the whole.
    result = run(Planted("50", times(1.0001)))
    assert (result.outcome, result.signature) == ("mismatch", "layer 50")
    # Any nearer to eager, and it is compiled only once.
    faint = run(Once("50", times(1.00002)))
    assert (faint.outcome, faint.message) == ("pass", "")


@pytest.mark.parametrize(
    ("backend", "layer", "factor", "near", "outcome"),
    [
        (Planted, "0", 1.02, 1, "pass"),
        (Planted, "0", 1.2, 1, "mismatch"),
        (Planted, "1", 1.5, 0, "mismatch"),
        (Planted, "0", 1.02, 20, "mismatch"),
        (Once, "0", 1.02, 1, "mismatch"),
    ],
)
def test_a_rare_value_may_tip_over_if_every_layer_is_right(
    run, backend, layer, factor, near, outcome
):
    @register_test_case(lambda: nn.Sequential(Apply(lambda x: 3 * x), nn.Threshold(3.04, 0)))
    def Tips(module, tu):
        x = tu.rand(4000, low=2, high=3)
        x[:near] = 1
        module(x.to(BF16))

    factors = torch.ones(4000, dtype=BF16)
    factors[: near or 1] = factor
    assert run(backend(layer, times(factors))).outcome == outcome


def test_a_pass_is_as_strong_as_its_layers_however_deep(run):
    tower(depth=24)
    by_results, by_layers = run(Once("0.up", nudged)), run(Planted("0.up", nudged))
    assert (by_layers.outcome, by_layers.message, by_results.outcome) == ("pass", "", "pass")
    assert by_layers.sensitivity < 0.02 < by_results.sensitivity
    assert "layers were not judged" in by_results.message
    assert "too many results" in by_results.message


def test_a_fault_that_leaves_the_results_as_they_were_is_seen(run):
    @register_test_case(
        lambda: nn.Sequential(nn.Linear(8, 64), Apply(lambda x: 1 + x / 1e4)).to(BF16)
    )
    def Faint(module, tu):
        module(tu.rand(4, 8).to(BF16))

    assert run(Planted("0", times(1.2))).signature == "layer 0"


@pytest.mark.parametrize("name", ["iree-llvm-cpu", "refbackend"])
def test_layers_are_judged_through_a_real_compiler(run, name):
    backend = next(ref for ref in listed_in_tables() if ref.name == name).load()

    @register_test_case(
        lambda: nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 8)).half(), dynamic=[0]
    )
    def Small(module, tu):
        module(tu.rand(4, 32).half())
        module(tu.rand(6, 32).half())

    right, wrong = run(backend), run(Planted("0", times(1.004), backend))
    assert (right.outcome, right.message) == ("pass", "")
    assert (wrong.outcome, wrong.message.endswith("layer 0")) == ("mismatch", True)


class Products(TorchFunctionMode, Altered):
    """Gets one of a call's products wrong, below the taps."""

    def __init__(self, name, number):
        TorchFunctionMode.__init__(self)
        Altered.__init__(self)
        self._name, self._number = name, number

    def call(self, entry, args):
        self._count = 0
        with self:
            return super().call(entry, args)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self._count += (chosen := func.__name__.startswith(self._name))
        return result * 1.2 if chosen and self._count == self._number else result


def test_a_program_without_modules_has_its_products_for_layers(run):
    @function_case(lambda tu: (tu.rand(8, 64).to(BF16), (torch.randn(9, 64, 64) / 400).to(BF16)))
    def Deep(x, weights):
        for weight in weights:
            x = x + F.linear(x, weight)
        return x

    assert run(Products("linear", 4)).message.endswith("wrong:\n    layer linear #4")


def test_a_training_step_has_layers_too(run):
    @training_case(
        lambda: nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 16)).to(BF16),
        loss=F.mse_loss,
        optimizer=lambda parameters: torch.optim.SGD(parameters, lr=0.01),
    )
    def Trains(step, tu):
        step(tu.rand(16, 16).to(BF16), tu.rand(16, 16).to(BF16))

    assert "layer mm #2" in run(Products("mm", 2)).message


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_a_random_layer_is_not_blamed_and_those_behind_it_are_judged(run):
    def factory():
        noisy = Apply(lambda x: x + torch.rand_like(x))
        return nn.Sequential(nn.Linear(32, 32), noisy, nn.Linear(32, 32)).to(BF16)

    @register_test_case(factory, check=lambda results: results[0].isfinite().all())
    def Draws(module, tu):
        module(tu.rand(8, 32).to(BF16))

    assert run(Planted("0", nudged)).outcome == "pass"
    assert run(Planted("2", times(1.2))).signature == "layer 2"


def test_a_layer_may_break_ties_otherwise(run):
    def routed(x, flip=False):
        scores = (x > 0).to(x.dtype)
        last = 15 - scores.flip(1).argsort(dim=1, descending=True, stable=True)[:, :4]
        return x.gather(1, last if flip else scores.topk(4).indices)

    @register_test_case(lambda: nn.Sequential(nn.Linear(8, 16), Apply(routed)).to(BF16))
    def Routes(module, tu):
        module(tu.rand(3, 8, low=-1).to(BF16))

    def otherwise(result, x):
        other = routed(x, flip=True)
        assert not result.equal(other)
        return other

    other = run(Planted("1", otherwise))
    assert other.outcome == "pass", other.message
    assert run(Planted("1", lambda result, x: result + 4)).outcome == "mismatch"


def test_compiled_code_may_go_on_with_more_digits_than_a_layer_showed(run):
    class Difference(nn.Module):
        def __init__(self):
            super().__init__()
            self.left, self.right, self.last = nn.Linear(8, 256), nn.Linear(8, 256), nn.ReLU()

        def forward(self, x):
            return self.last(self.left(x) - self.right(x))

    class Fused(Altered):
        def compile(self, program):
            net, given = program.module, []

            def unrounded(layer):
                return F.linear(given[-1].float(), layer.weight.float(), layer.bias.float())

            net.left.register_forward_pre_hook(lambda _, args: given.append(args[0]))
            net.last.register_forward_hook(
                lambda *_: (unrounded(net.left) - unrounded(net.right)).relu().to(BF16)
            )
            return super().compile(program)

    @register_test_case(lambda: Difference().to(BF16))
    def Cancels(module, tu):
        module(tu.rand(8, 8).to(BF16))

    result = run(Fused())
    assert (result.outcome, result.message) == ("pass", "")
