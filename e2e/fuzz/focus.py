"""Putting a call of one chosen operator into a program, as the sweep would make it."""

import functools
from collections.abc import Callable, Sequence

from e2e.errors import UserError
from e2e.fuzz.draft import Draft
from e2e.isolation.reach import check_operators
from e2e.operators import values, variations
from e2e.operators.calls import DTYPES, Call, Operand
from e2e.operators.programs import expression, is_in_place
from e2e.operators.validity import results_of
from e2e.sketch.worker.tensors import dtype_name, to_data

_RULES = ("dtype", "mixed", "options", "index", "size")


@functools.cache
def calls_of(operator: str) -> Sequence[Call]:
    """Those that a program can go on from."""
    check_operators([operator])
    calls = [
        call
        for rule, call in variations.calls_of(operator)
        if rule in _RULES and call.values == "plain" and call.data
        if not (call.backward or is_in_place(call.function))
        if all(operand.dtype != "c64" and operand.size for operand in call.operands)
    ]
    if not calls:
        raise UserError(f"--operator: the sweep has no forward call of {operator} on real tensors")
    return calls


def apply(draft: Draft, operators: Sequence[str], before: Callable[[str], str]) -> str:
    """Returns the result's name. `before` may make an operand the result of another operator."""
    calls = calls_of(draft.rng.choice(operators))
    own = [call for call in calls if _dtype(call.data[0]) == draft.dtype]
    call = draft.rng.choice(own or calls)

    def name_of(operand: Operand) -> str:
        if operand.given is not None:
            return draft.fixed(to_data(values.filled(operand, "plain", 0, False)))
        name = before(draft.operand(operand.shape, dtype=_dtype(operand)))
        return draft.let(f"{name}.clamp{operand.within}") if operand.within else name

    text = expression(call, name_of)
    several = len(results_of(call) or ()) > 1
    return draft.let(f"{text}[0]" if several else text)


def _dtype(operand: Operand) -> str:
    return dtype_name(DTYPES[operand.dtype])
