"""The description of operators, and the calls that the rules make of it."""

import functools

import pytest
import torch

from e2e.cases.sweep._cases import case_of, from_recipe
from e2e.operators import seeds
from e2e.operators.calls import DTYPES, Call
from e2e.operators.programs import program_of
from e2e.operators.variations import calls_of, is_valid

calls_of = functools.cache(calls_of)


def calls(operator, rule=None):
    return [call for own, call in calls_of(operator) if rule in (None, own)]


def test_every_seed_is_valid_in_this_pytorch_and_reads_back_as_it_was_written():
    every = [c for name in seeds.operators() for each in seeds.seeds_of(name) for c in each.calls]
    assert len(every) > 1500
    assert [str(call) for call in every if not is_valid(call)] == []
    assert all(str(Call.parse(str(call))) == str(call) for call in every)


def test_a_name_follows_from_the_call_alone():
    call = Call.parse("aten.add.Tensor(self=i64[12,12], other=u8[12,12]) with values='huge'")
    case = case_of("mixed", call)
    assert case.name == "Sweep.add.Tensor.i64-u8.mixed.400099.huge"
    assert from_recipe(case.recipe).name == case.name
    assert call in calls("aten.add", "mixed")


def test_no_two_calls_of_an_operator_have_one_name():
    for operator in ("aten.add", "aten._to_copy", "aten.avg_pool2d"):
        assert len({case_of(*each).name for each in calls_of(operator)}) == len(calls(operator))


def test_a_pointwise_operator_meets_every_dtype_and_every_pair_of_its_edges():
    assert {call.data[0].dtype for call in calls("aten.add", "dtype")} == set(DTYPES)
    call = Call.parse("aten.add.Tensor(self=i64[12,12], other=u8[12,12]) with values='huge'")
    left, right = (tensor.flatten().tolist() for tensor in program_of(call).tensors)
    assert {(2**63 - 1, 255), (-(2**63), 128), (2**32 + 1, 200)} <= set(
        zip(left, right, strict=True)
    )


def test_options_come_in_pairs_and_differ_between_dimensions():
    given = [call.arguments for call in calls("aten.avg_pool2d", "options")]
    flags = {(a.get("ceil_mode", False), a.get("count_include_pad", True)) for a in given}
    assert len(flags) == 4
    for name in ("kernel_size", "stride", "padding"):
        assert any(len(set(arguments[name])) == 2 for arguments in given)


def test_a_dynamic_call_is_one_program_at_two_sizes(run, cases):
    call = calls("aten.cumsum", "dynamic")[0]
    first, second = program_of(call), program_of(call, second=True)
    assert first.source == second.source
    assert all(a < b for a, b in zip(first.tensors[0].shape, second.tensors[0].shape, strict=True))
    cases["case"] = case_of("dynamic", call)
    result = run()
    assert (result.outcome, result.calls, result.entries) == ("pass", 2, 1)


def test_a_long_sum_is_one_that_a_half_accumulator_gets_wrong():
    call = next(call for call in calls("aten.mm", "long") if call.data[0].dtype == "f16")
    left, right = program_of(call).tensors
    narrow = functools.reduce(torch.add, left[0] * right[:, 0])
    assert narrow < 0.97 * (left @ right)[0, 0]


@pytest.mark.parametrize("form", ["transposed", "channels_last", "offset", "expanded"])
def test_a_view_is_made_inside_the_program(form):
    program = program_of(Call.parse(f"aten.alias.default(self=f32[2,3,4,5](form={form!r}))"))
    view = program.function()(*program.tensors)
    assert program.tensors[0].is_contiguous()
    assert (view.shape, view.is_contiguous()) == ((2, 3, 4, 5), False)


def test_a_backward_operator_gets_what_autograd_gives_it():
    call = calls("aten.tanh_backward")[0]
    (x,), (_, output) = (
        program_of(Call(call.function, call.arguments)).tensors,
        program_of(call).tensors,
    )
    assert "tanh_backward" in program_of(call).line
    assert output.equal(x.tanh())


@pytest.mark.parametrize(
    "line",
    [
        "aten._to_copy.default(self=f32[12,12], dtype=torch.int32) with values='nonfinite'",
        "aten._to_copy.default(self=f32[12,12], dtype=torch.uint8)",
        "aten.floor_divide.default(self=u8[12,12], other=u8[12,12]) with values='huge'",
        "aten.dropout.default(input=f32[3], p=0.5, train=True)",
        "aten.dropout_.default(self=f32[3], p=0.5, train=False)",
    ],
)
def test_a_call_without_one_right_answer_is_left_out(line):
    assert not is_valid(Call.parse(line))
