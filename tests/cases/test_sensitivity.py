"""The parts of the mutation benchmark, on one operator."""

import pickle

import torch

from benchmarks.mutation import probes, trial
from benchmarks.mutation.calls import Call
from tests.in_process import catalogue

ADD, OTHERS = "aten.add.Tensor", ["aten.add.Tensor", "aten.sub.Tensor"]


def told_apart(function, *arguments):
    call = Call.of(function, arguments, {})
    names = probes.names(call.operator, OTHERS)
    return probes.witnesses(call.operator, OTHERS, names, [pickle.dumps(call)]).keys()


def test_only_mutants_that_some_input_tells_apart_count():
    x = torch.ones(40)
    assert told_apart(torch.ops.aten.add.Tensor, x, 2.0) >= {
        "other is 0 if tiny",
        "alpha is dropped",
    }
    assert "self and other are swapped" not in told_apart(torch.ops.aten.mul.Tensor, x, x * 2)
    assert "takes infinity for a number" not in told_apart(torch.ops.aten.tanh.default, x)
    assert "takes infinity for a number" in told_apart(torch.ops.aten.neg.default, x)


def test_a_mutant_is_caught_only_by_a_case_that_reaches_it(cases):
    tiny, relative = (ADD, "other is 0 if tiny"), (ADD, "is taken for aten.sub.Tensor")

    def caught(name):
        cases[name], info = catalogue()[name]
        return trial.caught(info, [tiny, relative], OTHERS).keys()

    assert caught("DenseConstant_tiny") == {tiny, relative}
    assert caught("Int64Exact_basic") == {relative}
