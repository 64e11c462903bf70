"""Whether any input tells a mutant from its operator. No case has a say in that."""

import math
import pickle
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.judge.closeness import differing
from e2e.operators import calls, options, values
from e2e.torch_internals import eager, schemas, trees

from .calls import Call
from .mutants import Mutant, mutants_of

_NUMBERS = (1e-9, 1e9, -1.2345678912, 0.2345678912, math.inf, 2**40 + 1)


def names(operator: str, others: Collection[str]) -> list[str]:
    return list(mutants_of(operator, others))


def witnesses(
    operator: str, others: Collection[str], wanted: Collection[str], seen: Sequence[bytes]
) -> dict[str, str]:
    """For each of these mutants, a call that shows it, made from those that the cases make."""
    left = {name: m for name, m in mutants_of(operator, others).items() if name in wanted}
    found = {}
    made = [pickle.loads(each) for each in seen]
    for call in (*made, *(probe for each in made for probe in _probes(each))):
        if left and (right := _result(call)) is not None:
            for name in [name for name in left if shows(left[name], call, right)]:
                found[name] = str(call)
                del left[name]
    return found


def shows(mutant: Mutant, call: Call, right: Sequence[Any] | None = None) -> bool:
    """Whether the mutant gives this call another result, or none."""
    try:
        other = mutant(call)
    except Exception:
        return True
    mine, theirs = (trees.flatten(dict(each.arguments))[0] for each in (call, other))
    unchanged = len(mine) == len(theirs) and all(
        a is b or (not isinstance(a, Tensor) and type(a) is type(b) and a == b)
        for a, b in zip(mine, theirs, strict=True)
    )
    if unchanged and other.operator == call.operator:
        return False
    right, wrong = right or _result(call) or [], _result(other)
    return wrong is None or len(wrong) != len(right) or any(map(_differ, right, wrong))


def _result(call: Call) -> list[Any] | None:
    state = torch.get_rng_state()
    try:
        with eager.empty_as_nan():
            results: list[Any] = trees.flatten(call.run())[0]
            return results
    except Exception:
        return None
    finally:
        torch.set_rng_state(state)  # So that a mutant draws what its operator did.


def _differ(right: Any, wrong: Any) -> bool:
    if not (isinstance(right, Tensor) and isinstance(wrong, Tensor)):
        return type(right) is not type(wrong) or repr(right) != repr(wrong)
    same_type = (right.shape, right.dtype) == (wrong.shape, wrong.dtype)
    return not same_type or bool(differing(right, wrong).any())


def _probes(call: Call) -> Iterator[Call]:
    for varied in (call, *_options(call)):
        yield varied
        for kinds in (("round", "tiny", "huge"), ("nonfinite",)):
            yield _refilled(varied, kinds)


def _options(call: Call) -> Iterator[Call]:
    """The call with one option changed: as the sweep would, or to a number of extreme digits."""
    operands = calls.mapped(call.arguments, Tensor, lambda t: calls.Operand("f32", tuple(t.shape)))
    choices = options.choices(calls.Call(call.operator, operands))
    for each in schemas.parameters(call.operator):
        tried = choices.get(each.name, [])
        if each.kind == "int" and "backward" in call.operator:  # Eager checks too little.
            continue
        is_number = each.kind != "int" and type(call.arguments[each.name]) in (int, float)
        if not each.is_list and (is_number or each.kind in ("number", "float")):
            tried = [*tried, *_NUMBERS]
        yield from (call.having(**{each.name: value}) for value in tried)


def _refilled(call: Call, kinds: Sequence[str]) -> Call:
    draws = torch.Generator().manual_seed(0)

    def refill(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        edges = [value for kind in kinds for value in values.listed(tensor.dtype, kind)]
        chosen = torch.randint(len(edges), tensor.shape, generator=draws)
        return torch.tensor(edges, dtype=torch.float64)[chosen].to(tensor.dtype)

    return call.with_tensors(refill)
