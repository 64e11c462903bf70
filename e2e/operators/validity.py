"""Whether a call has one right answer, which eager PyTorch gives."""

import re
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
_OPEN = {
    # Whether an infinity stays one depends on the formula, or eager's own kernels disagree.
    "nonfinite": r"attention|fft|stft|linear\dd|cubic|(var|std)_mean|native_(group|layer)_norm\.|"
    r"lerp|view\.dtype|quantile|pow\.Tensor_Scalar|\.gelu_?\.|multi\w*_margin_loss|"
    r"(elu|hard\w+|shrink|l1_loss|huber_loss)_backward",
    "round": "stft|logit_backward",
    # A value on the way lies at the very end of the range.
    "huge": r"lerp|ldexp|hardswish\.|\.glu\.",
}
"""For kinds of values, the operators that have no one right answer on them."""


def results_of(call: Call) -> list[Tensor] | None:
    """What eager returns or writes. None if it refuses, draws, or has no defined answer."""
    if _is_open(call):
        return None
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


def _is_open(call: Call) -> bool:
    dtypes = {operand.dtype for operand in call.data}
    kind = "huge" if call.values == "nonzero" else call.values
    scale = call.arguments.get("scale")
    expanded = any(operand.form == "expanded" for operand in call.data)
    return bool(
        (kind in _OPEN and re.search(_OPEN[kind], call.tested))
        # On some CPUs, eager's kernel for these multiplies an infinity by the padding.
        or (kind == "nonfinite" and "bf16" in dtypes and "conv" in call.function)
        # A write to elements that share memory; a transform of a constant, which is only noise.
        or (expanded and (is_in_place(call.function) or "fft" in call.function))
        # Two values are normalised to -1 and 1 whatever they are, so their gradient is only noise.
        or (call.backward and list(call.arguments.get("normalized_shape", ())) == [2])
        # Eager rounds to f16 or to whole numbers on the way, which a compiler need not.
        or (kind == "huge" and dtypes == {"f16", "i64"})
        or ("u8" in dtypes and re.search(r"linear\dd|cubic", call.function))
        # Eager reads statistics that are not there, and masks before it scales.
        or (
            call.arguments.get("training") is False and call.arguments.get("running_var", 1) is None
        )
        or ("attention" in call.function and scale is not None and scale <= 0)
    )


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
