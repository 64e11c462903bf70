"""A judgement as the headline, the text and the signature of a result."""

from collections.abc import Sequence

from e2e.results.records import (
    LAYER,
    NOT_OBSERVED,
    RANDOMNESS,
    ROUNDING,
    TIES,
    UNINITIALISED,
    Mismatch,
    Unjudged,
)
from e2e.text import first_few, listed

_NOUNS = {"output": "output", "input": "argument", "state": "state", LAYER: "layer"}
_SHOWN = 8
_VOID = {
    ROUNDING: (
        "eager's own rounding is too large to judge by",
        "Most values move as far when eager rounds otherwise. Give it inputs that cancel less.",
    ),
    RANDOMNESS: (
        "it draws random numbers, and has no check= to judge them by",
        "Compiled code draws other numbers. Give the case a `check=`, or pass them as an argument.",
    ),
    UNINITIALISED: (
        "it gives uninitialised memory",
        "These values come from `torch.empty` or its like, and nothing sets them.",
    ),
    NOT_OBSERVED: (
        "the backend cannot observe anything that its calls write",
        "Have the calls return those values too, or read them in a later call.",
    ),
    TIES: (
        "too many answers are permitted, as PyTorch leaves ties open",
        "Return the indices too, sort with `stable=True`, or give it inputs without ties.",
    ),
}


def places(found: Sequence[Mismatch | Unjudged]) -> str:
    names = {(list(_NOUNS).index(each.what), f"{each.what} {each.name}") for each in found}
    return "; ".join(name for _, name in sorted(names))


def of_mismatches(mismatches: Sequence[Mismatch], calls: int) -> tuple[str, list[str]]:
    first = [m for m in mismatches if m.call == mismatches[0].call]
    wrong = [noun for what, noun in _NOUNS.items() if any(m.what == what for m in first)]
    right = [n if n == "state" else f"{n}s" for n in list(_NOUNS.values())[:3] if n not in wrong]
    lines = first_few([m.detail for m in first], _SHOWN)
    if right:
        lines.append(f"{listed(right)} {'matches' if right == ['state'] else 'match'}")
    if later := sorted({m.call for m in mismatches} - {first[0].call}):
        lines.append(f"also wrong after call {', '.join(map(str, later))}")
    return f"wrong {' and '.join(wrong)} after call {first[0].call} of {calls}", lines


def of_layers(mismatches: Sequence[Mismatch]) -> list[str]:
    """What was found with each layer judged on the inputs that compiled code gave it."""
    if not mismatches:
        return ["no layer is wrong when each is judged alone, so the fault may lie in a fusion"]
    names = list(dict.fromkeys(f"{_NOUNS[m.what]} {m.name}" for m in mismatches))
    return [
        "judged layer by layer, these are wrong:",
        *(f"  {n}" for n in first_few(names, _SHOWN)),
    ]


def of_unjudged(unjudged: Sequence[Unjudged]) -> tuple[str, list[str]]:
    count = sum(each.count for each in unjudged)
    lines = [f"after call {each.call}, {each.detail} ({each.cause})" for each in unjudged]
    were = "value was" if count == 1 else "values were"
    return f"{count} {were} not judged", first_few(lines, _SHOWN)


def of_void(cause: str, unjudged: Sequence[Unjudged]) -> tuple[str, list[str]]:
    """Why a case is invalid, and what to do about it."""
    reason, remedy = _VOID[cause]
    own = [each for each in unjudged if each.cause == cause]
    return f"{reason}: {places(own)}", [*of_unjudged(own)[1], remedy]


def of_unrepeatable(wrong: Sequence[Mismatch], draws_on_host: bool) -> tuple[str, str]:
    """Why a case is invalid if PyTorch, given the program as backends are, gets other values."""
    remedy = (
        "A call draws Python's or NumPy's random numbers, which compiled code has as constants. "
        "Draw them in the scenario, and pass them as arguments."
        if draws_on_host
        else "The program depends on something that is no tensor of the module, such as a clock "
        "or an iterator, or on state that shares memory, or it is changed by a workaround."
    )
    cause = f"PyTorch itself does not repeat eager's values: {places(wrong)}"
    return cause, f"{remedy}\n{wrong[0].detail}"
