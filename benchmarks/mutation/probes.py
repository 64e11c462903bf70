"""Whether any input tells a mutant from its operator. No case has a say in that."""

import math
import pickle
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.judge.closeness import differing
from e2e.torch_internals import eager, trees

from .calls import Call, schema_of
from .mutants import DIMENSIONS, Mutant, mutants_of

_FLOATS = (1e-9, 1e9, -1.2345678912, 0.2345678912, math.inf)
_WHOLE = 2**40 + 1
_FINITE = (0, 1, -1, 0.5, -0.5, 1.5, 2.5, -3, 20, 1e-10, 1e-5, 1e5, 1e12, -1.232, *_FLOATS[:-1])
_NON_FINITE = (math.nan, math.inf, -math.inf, 1, 0.5, -2, 3, 0, 1, -1)


def names(operator: str, others: Collection[str]) -> list[str]:
    return list(mutants_of(operator, others))


def witnesses(
    operator: str, others: Collection[str], wanted: Collection[str], seen: Sequence[bytes]
) -> dict[str, str]:
    """For each of these mutants, a call that shows it, made from those that the cases make."""
    left = {name: m for name, m in mutants_of(operator, others).items() if name in wanted}
    found = {}
    calls = [pickle.loads(each) for each in seen]
    for call in (*calls, *(probe for each in calls for probe in _probes(each))):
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
        for values in (_FINITE, _NON_FINITE):
            yield _refilled(varied, values)


def _options(call: Call) -> Iterator[Call]:
    """The call with one option at an edge."""
    rank = max((tensor.dim() for tensor in call.tensors), default=0)
    for argument in schema_of(call.operator):
        kind, value = str(argument.real_type), call.arguments[argument.name]
        values: Sequence[Any] = ()
        if "ScalarType" in kind:
            values = (torch.float64,)
        elif "bool" in kind and "List" not in kind:
            values = (not value,)
        elif "int" in kind.lower() and argument.name in DIMENSIONS:
            values = [[d] if "List" in kind else d for d in range(-rank, rank)]
        elif "int" in kind.lower() and "backward" not in call.operator:  # Eager checks too little.
            count = len(value) if isinstance(value, list) else 2
            values = [[1, 2, 3, 1][:count]] if "List" in kind else (-1, 1, 2)
        elif "List" not in kind and (
            type(value) in (int, float) or "number" in kind or "float" in kind
        ):
            values = (*_FLOATS, _WHOLE)
        yield from (call.having(**{argument.name: each}) for each in values)


def _refilled(call: Call, values: Sequence[float]) -> Call:
    draws = torch.Generator().manual_seed(0)

    def refill(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        chosen = torch.randint(len(values), tensor.shape, generator=draws)
        return torch.tensor(values, dtype=torch.float64)[chosen].to(tensor.dtype)

    return call.with_tensors(refill)
