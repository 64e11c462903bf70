"""When two failures count as one."""

import re

from e2e.results.records import Cause, Outcome

# The signals for a bad address or instruction.
_MEMORY_FAULT = re.compile(r"SIG(SEGV|BUS|ILL)\b")

OPERAND = re.compile(r"torch\.(constant\.\w+|prim\.ListConstruct|vtensor\.literal)")
"""Operations that are only left in the IR because the operator that takes them is."""
BEHIND_OPERAND = " (seen at an operand)"
"""Ends a signature that names the operator, where the diagnostic named its operand."""
_NAMES_OPERAND = re.compile(f"failed to legalize operation '{OPERAND.pattern}'")
_ANY_ONNX = "failed to legalize operation 'torch.operator'"
"""The compiler's own words for every ONNX operator."""
# What PyTorch says after the cause. It is reworded from one release to the next.
_ADVICE = re.compile(
    r"(?<=\.) (?:\(Size-like symbols|This typically|Pls |Please |Consider |We only |For more ).*"
)


def without_advice(signature: str) -> str:
    return _ADVICE.sub("", signature)


def names_only_an_operand(signature: str) -> bool:
    """So does the compiler's own diagnostic."""
    return bool(_NAMES_OPERAND.fullmatch(signature))


def same_refusal(one: str, other: str) -> bool:
    """Whether two signatures can be of one refusal, seen with and without the IR that it left."""
    return one.removesuffix(BEHIND_OPERAND) == other.removesuffix(BEHIND_OPERAND) or any(
        (names_only_an_operand(vague) and exact.endswith(BEHIND_OPERAND))
        or (vague == _ANY_ONNX and exact.startswith("failed to legalize operation 'onnx."))
        for vague, exact in ((one, other), (other, one))
    )


def shows_undefined_behaviour(cause: Cause) -> bool:
    return cause.outcome is Outcome.CRASH and bool(_MEMORY_FAULT.match(cause.signature))


def same_failure(one: Cause, other: Cause) -> bool:
    """Equal causes, or one refusal; or two crashes at a stage, if either is undefined behaviour.

    A compiler that reads a wild pointer dies by whatever it finds there: SIGSEGV in one run, a
    failed assertion or a huge allocation in the next. Another stage or outcome is always news.
    """
    if one == other:
        return True
    if one.outcome is other.outcome is Outcome.ERROR:
        return one.stage == other.stage and same_refusal(one.signature, other.signature)
    return (
        one.outcome is other.outcome is Outcome.CRASH
        and one.stage == other.stage
        and any(map(shows_undefined_behaviour, (one, other)))
    )
