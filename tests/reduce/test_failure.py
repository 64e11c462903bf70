"""Which signatures count as one cause while a program changes."""

import pytest

from e2e.reduce.failure import gist


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cannot cast 'tensor<3x4xsi64>'", "cannot cast 'tensor<1xsi64>'"),
        ("offset 0 is out-of-bounds: 4 >= 4", "offset 1 is out-of-bounds: 1 >= 1"),
        ("Constant root.s.attr0 is mutated", "Constant root.s_attr0 is mutated"),
        ("no sym_min, {'stack_trace': 'y = x'}", "no sym_min, {'stack_trace': 't1 = a1'}"),
    ],
)
def test_names_and_sizes_may_change(one, other):
    assert gist(one) == gist(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cannot cast 'tensor<3xsi64>'", "cannot cast 'tensor<3xsi32>'"),
        ("failed to legalize 'torch.aten.conv1d'", "failed to legalize 'torch.aten.conv2d'"),
        ("SIGABRT", "SIGSEGV"),
    ],
)
def test_types_and_operators_may_not(one, other):
    assert gist(one) != gist(other)
