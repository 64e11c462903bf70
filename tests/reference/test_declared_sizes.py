"""Sizes that a case declares with `torch.export.Dim`."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

from e2e import annotate_args, function_case, register_test_case, training_case
from e2e.authoring.annotations import annotated_dims
from e2e_backends.arrays import to_array
from tests.in_process import TorchExport


class Peeking(TorchExport):
    def compile(self, program):
        self.shapes = [entry.dynamic_shapes for entry in program.entries]
        return super().compile(program)


def of_sizes(*shapes):
    return [lambda tu, shape=shape: tu.rand(*shape) for shape in shapes]


@pytest.mark.parametrize("sizes", [(8, 20, 12), (4, 8, 12)])
def test_a_multiple_is_one_entry_and_reaches_the_backend(run, sizes):
    multiple = 4 * Dim("n")

    @function_case(*of_sizes(*((size, 3) for size in sizes)), dynamic={0: multiple})
    def Blocks(x):
        return x.view(-1, 4, 3).sum(1)

    result = run(backend := Peeking())
    assert (result.outcome, result.message) == ("pass", "")
    assert backend.shapes[-1] == ({0: multiple},)
    assert result.entries == 1 + (sizes[0] == 4)


def test_a_free_size_beside_a_multiple_still_gets_an_entry_for_each_branch(run):
    class Branches(nn.Module):
        @annotate_args([None, ([2 * Dim("n") + 1, -1], torch.float32, True)])
        def forward(self, x):
            return x + 1 if x.shape[1] > 4 else x * 3

    @register_test_case(Branches)
    def Mixed(module, tu):
        for shape in ((5, 3), (7, 2), (9, 6)):
            module(tu.rand(*shape))

    result = run()
    assert (result.outcome, result.entries) == ("pass", 2)


def test_a_training_step_takes_a_multiple(run):
    @training_case(
        lambda: nn.Linear(3, 2),
        loss=nn.functional.mse_loss,
        optimizer=torch.optim.SGD,
        dynamic={0: 4 * Dim("n")},
    )
    def Batches(step, tu):
        for size in (8, 12):
            step(tu.rand(size, 3), tu.rand(size, 2))

    result = run()
    assert (result.outcome, result.message, result.entries) == ("pass", "", 1)


@pytest.mark.parametrize(
    ("x", "y", "said"),
    [
        (6, 6, "dimension 0 of `x` is 6, but is declared 4*n"),
        (40, 40, "with n from 0 to 8"),
        (8, 12, "dimension 0 of `y` is 12, but is declared 4*n, and `x` has n = 2"),
    ],
)
def test_a_call_that_breaks_the_declaration_is_invalid(refusal, cases, x, y, said):
    @function_case(lambda tu: (tu.rand(x), tu.rand(y)), dynamic={0: 4 * Dim("n", max=8)})
    def Broken(x, y):
        return x.sum() + y

    assert said in refusal()


@pytest.mark.parametrize("dynamic", [{0: 4}, {"x": Dim.AUTO}, 0, [Dim.AUTO], [True]])
def test_what_declares_nothing_is_refused(cases, dynamic):
    with pytest.raises(TypeError, match="dynamic takes a list of int, or a dict"):
        function_case(lambda tu: tu.rand(4), dynamic=dynamic)(torch.nn.functional.relu)


@pytest.mark.parametrize(
    ("dynamic", "dims"),
    [
        ([-3, -2], [[0, 1], []]),
        ([-1], [[2], [0]]),
        ([2], [[2], []]),
        ({0: Dim.STATIC, 1: Dim.AUTO}, [[1], []]),
    ],
)
def test_each_argument_gets_the_dimensions_that_it_has(run, dynamic, dims):
    @function_case(lambda tu: (tu.rand(2, 3, 4), tu.rand(5)), dynamic=dynamic)
    def Sums(x, y):
        return x.sum() + y

    assert run(backend := Peeking()).outcome == "pass"
    assert [list(shape or ()) for shape in backend.shapes[0]] == dims


@pytest.mark.parametrize(
    ("dynamic", "annotated", "said"),
    [
        ([2], [4, 4], "`dynamic` names dimension 2, which no tensor argument has"),
        ([-3], [4, 4], "`dynamic` names dimension -3"),
        ([], [4, 4, -1], "`x` has no dimension 2, which is annotated as dynamic"),
        ({-2: Dim("a")}, [Dim("b"), 4], "dimension 0 of `x` is declared both a"),
        ({0: 3 * Dim("a")}, [-1, 4], "dimension 0 of `x` is 4, but is declared 3*a"),
    ],
)
def test_no_declaration_is_dropped(refusal, cases, dynamic, annotated, said):
    @function_case(lambda tu: tu.rand(4, 4), dynamic=dynamic)
    @annotate_args([None, (annotated, torch.float32, True)])
    def Declared(x):
        return x + 1

    assert said in refusal()


def test_what_cannot_be_declared_is_refused_at_once():
    with pytest.raises(TypeError, match="with a range needs a name"):
        annotate_args([None, ([Dim.AUTO(max=8)], torch.float32, True)])
    with pytest.raises(TypeError, match="has no parameter for annotation 2"):
        annotate_args([None, None, ([-1], torch.float32, True)])(lambda self, x: x)


def test_a_numpy_minus_one_is_dynamic_too():
    annotate = annotate_args([None, (list(np.array([-1, 3])), torch.float32, True)])
    assert annotated_dims(annotate(lambda self, x: x)) == ({0: None},)


def test_a_dimension_of_size_one_reaches_a_runtime_with_its_usual_stride():
    assert to_array(torch.rand(1, 1, 4, 8).transpose(1, 2)).strides == (128, 32, 32, 4)
