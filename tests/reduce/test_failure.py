"""Which signatures count as one cause while a program changes."""

import pytest

from e2e.reduce.failure import alike, gist
from e2e.results.records import Mismatch, Outcome, Result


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


def test_wrong_answers_are_alike_by_their_kind_whatever_their_words():
    def wrong(detail, kind):
        mismatch = Mismatch(1, "output", "result", detail, kind)
        return Result("A", "b", Outcome.MISMATCH, mismatches=[mismatch])

    plain = wrong("eager 1.0, compiled 2.0", "values")
    assert alike(plain, wrong("eager nan, compiled 2.0", "values"))
    assert not alike(plain, wrong("eager 1.0, compiled 2.0", "non-finite"))
