"""A lifted case, printed and imported again, does on eager PyTorch what the case does."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from e2e.isolation import loading
from e2e.reference import trace
from e2e.reference.values import identical
from e2e.sketch import literals
from e2e.sketch.printing import Printer
from e2e.sketch.records import Data
from e2e.sketch.trials import case_info
from e2e.sketch.worker.lifting import lift
from e2e.sketch.worker.tensors import to_tensor
from e2e.torch_internals import eager
from e2e.torch_internals.operators import OperatorMode
from tests.reduce.trials import codes, write_case

SOURCES = {
    "Spelling": """
        @function_case(lambda tu: (tu.rand(4, 6), tu.rand(6, 4).t()))
        def Spelling(x, y):
            x[..., -2::2] -= (-2) ** y[:, :1].round() + 1 / (y[:, None, 0] - -0.5)
            a, b = x.chunk(2)
            (c,) = y.split(4)
            a[b > 0.5] = float("inf")
            F.relu(b, inplace=True)
            return F.pad(c[None], (1, 1), mode="reflect"), x.T.to(torch.int8) & 3, 2 - c
    """,
    "Swapped": """
        class Pair(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("a", torch.rand(2))
                self.register_buffer("b", torch.rand(2))
                self.big = torch.rand(200)

            def forward(self, x):
                self.a, self.b = self.b, self.a + x
                return self.a * self.big.sum()

            def reset(self):
                self.b.zero_()

        @register_test_case(Pair)
        def Swapped(module, tu):
            module(tu.rand(2))
            module.reset()
            module(tu.rand(2))
    """,
    "Awkward": """
        TABLE = torch.rand(300)

        @function_case(lambda tu: (tu.rand(3), tu.rand(3), tu.rand(3)))
        def Awkward(aten, t4, slice):
            return (aten + t4) * slice + TABLE[:3]
    """,
}


def observed(info):
    calls = trace.record(loading.find_case(info)).calls
    parts = [(c.after.output, c.after.input, dict(sorted(c.after.state.items()))) for c in calls]
    return [
        value for call in parts for part in call for value in part.values() if value is not None
    ]


def reprinted(sketch, folder):
    Printer(sketch).write(file := folder / "printed-case.py", "Printed", "Printed.")
    return case_info("Printed", file, 120)


@pytest.mark.parametrize("level", ["functions", "operators"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_lifted_case_leaves_the_same_values(cases, tmp_path, name, level):
    info = write_case(tmp_path, name, SOURCES[name])
    expected, actual = observed(info), observed(reprinted(lift(info, level), tmp_path))
    # A large constant becomes one more argument.
    actual = [value for value in actual if value.shape != (300,)]
    assert len(expected) == len(actual)
    assert all(map(identical, expected, actual))


def test_sizes_stay_symbolic_as_export_sees_them(cases, tmp_path):
    source = """
        @function_case(lambda tu: tu.rand(3, 4), dynamic=[0])
        def Sized(x):
            return x.reshape(x.size(0) * 2, 2)
    """
    info = write_case(tmp_path, "Sized", source)
    assert codes(lift(info, "exported")) == ["t1 = x.reshape(2*x.shape[0], 2)"]
    assert codes(lift(info, "functions")) == ["t1 = x.reshape(6, 2)"]


def test_a_backward_pass_is_lifted_as_operators(cases, tmp_path):
    source = """
        @function_case(lambda tu: tu.rand(3))
        def Gradient(x):
            x = x.detach().requires_grad_()
            return torch.autograd.grad(x.tanh().sum(), x)
    """
    info = write_case(tmp_path, "Gradient", source)
    assert lift(info, "functions") == "it has a backward pass"
    assert any("aten.tanh_backward" in code for code in codes(lift(info, "operators")))


def test_the_private_dispatch_mode_has_not_moved():
    seen, x = [], torch.ones(1)
    with OperatorMode(lambda function, args, kwargs: seen.append(function) or function(*args)):
        x.neg()
    assert issubclass(OperatorMode, eager.DispatchMode)
    assert seen == [torch.ops.aten.neg.default]


SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
DTYPES = st.sampled_from(["bool", "uint8", "int64", "float16", "float32", "float64", "complex64"])
RAMPS = st.builds(
    lambda n, t: np.arange(n, n + 6).astype(t).reshape(2, 3), st.integers(-9, 300), DTYPES
)


@given(arrays.arrays(DTYPES, SHAPES) | RAMPS)
def test_a_literal_gives_the_tensor_back(array):
    data = Data(array.dtype.name, array)
    assert identical(eval(literals.tensor(data, {})), to_tensor(data))
