"""Whether a call has one right answer, which eager PyTorch gives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.operators.calls import LABELS, Call
from e2e.operators.programs import Program, is_in_place, program_of
from e2e.torch_internals import eager, schemas
from e2e.torch_internals.operators import describe, tensors_in

_MOST_ELEMENTS = 600_000
_CASTS = frozenset({"_to_copy", "to", "copy", "type_as", "fill", "masked_fill", "full_like"})


def results_of(call: Call) -> list[Tensor] | None:
    """What eager returns or writes. None if it refuses, draws, or has no defined answer."""
    if call.arguments.get("training") is False and call.arguments.get("running_var", 1) is None:
        return None  # Eager would read the statistics all the same.
    if call.values == "nonfinite" and "attention" in call.function:
        return None  # Eager's two kernels disagree.
    state = torch.get_rng_state()
    try:
        program = program_of(call)
        if _casts_out_of_range(call, program, (results := _run(call, program))[0].dtype):
            return None
        if call.grown:
            if (second := program_of(call, second=True)).source != program.source:
                return None
            results += _run(call, second)
    except Exception:
        return None
    ordinary = all(map(_is_ordinary, [*results, *program.tensors]))
    return results if ordinary and torch.get_rng_state().equal(state) else None


def _run(call: Call, program: Program) -> list[Tensor]:
    given = [tensor.clone() for tensor in program.tensors]
    results = list(tensors_in(program.function()(*given)))
    return given[: eager.write_count(given[0]) > 0] if is_in_place(call.function) else results


def _is_ordinary(tensor: Tensor) -> bool:
    dense = tensor.layout is torch.strided and not tensor.is_nested and tensor.dtype in LABELS
    return dense and tensor.numel() <= _MOST_ELEMENTS


def _casts_out_of_range(call: Call, program: Program, dtype: torch.dtype) -> bool:
    """C leaves open what an integer becomes that cannot hold the float it is made from."""
    options: Sequence[Any] = list(call.arguments.values())
    casts = describe(schemas.overload(call.function)).name in _CASTS or dtype in options
    if not casts or dtype.is_floating_point or dtype.is_complex or dtype is torch.bool:
        return False
    floats = [t.real.double() for t in program.tensors if t.is_floating_point() or t.is_complex()]
    floats += [torch.tensor(each, dtype=torch.float64) for each in options if type(each) is float]
    limits = torch.iinfo(dtype)
    inline = any(operand.form in ("constant", "splat") for operand in call.data)
    return (inline and not dtype.is_signed) or not all(
        ((each >= limits.min) & (each < limits.max / 2 + 1)).all() for each in floats
    )
