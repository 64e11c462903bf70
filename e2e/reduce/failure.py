"""What makes two failures the same one, while the program around them changes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from e2e.results.records import Cause, Outcome, Result, Stage
from e2e.results.same_failure import BEHIND_OPERAND, same_failure
from e2e.sketch import syntax
from e2e.sketch.records import Sketch

# What a diagnostic may quote of the program: a node's metadata, names, sizes and offsets.
_QUOTED = re.compile(r"\{'.*|\broot\.[\w.]+|\b(?:name|target)='.*|(?<=<)[\d?x]+|(?<![\w.])-?\d+\b")
_GIST_LENGTH = 160


def gist(signature: str) -> str:
    """The part of a signature that stays as it is while the program is renamed and shrunk."""
    return _QUOTED.sub("_", signature.removesuffix(BEHIND_OPERAND))[:_GIST_LENGTH]


def same_cause(one: Cause, other: Cause) -> bool:
    return one[:2] == other[:2] and gist(one.signature) == gist(other.signature)


def names_its_fault(cause: Cause) -> bool:
    """A diagnostic does, and so does a compiler's failed assertion.

    A wrong answer names only places, and compiled code that dies gives a bare signal or a general
    complaint, such as `out-of-bounds access`.
    """
    asserted = cause.stage is not Stage.RUN and ":" in cause.signature
    return cause.outcome is Outcome.ERROR or (cause.outcome is Outcome.CRASH and asserted)


def same_elsewhere(one: Cause, other: Cause) -> bool:
    """Whether two backends, or a backend and a script, may have been stopped by one fault.

    They may meet it at different stages, as IREE lowers while it compiles. But only words that name
    the fault can show that.
    """
    if one.outcome is other.outcome and names_its_fault(one) and names_its_fault(other):
        return gist(one.signature) == gist(other.signature)
    return same_cause(one, other) or same_failure(one, other)


@dataclass(frozen=True)
class WrongValue:
    """One wrong value, named as in the sketch so that it can be followed through edits."""

    name: str
    returned: bool
    """False for an argument or state, as the call leaves it."""
    kind: str
    """That of its mismatch."""


@dataclass(frozen=True)
class Failure:
    cause: Cause
    wrong: WrongValue | None = None
    """For a wrong answer, this stands in for the signature, which names places that edits move."""

    @classmethod
    def of(cls, sketch: Sketch, result: Result) -> "Failure":
        return cls(result.cause, next(wrong_values(sketch, result), None))

    def shown_by(self, sketch: Sketch, result: Result) -> bool:
        if self.wrong:
            return self.wrong in wrong_values(sketch, result)
        return same_cause(result.cause, self.cause)

    def following(self, old: str, new: str) -> "Failure":
        """The same failure once a name has changed."""
        if self.wrong and self.wrong.name == old:
            return replace(self, wrong=replace(self.wrong, name=new))
        return self


def wrong_values(sketch: Sketch, result: Result) -> Iterator[WrongValue]:
    for mismatch in result.mismatches:
        yield wrong_at(sketch, mismatch.call, mismatch.what, mismatch.name, mismatch.kind)


def wrong_at(sketch: Sketch, call: int, what: str, name: str, kind: str) -> WrongValue:
    """From a place as a result names it."""
    if what == "state":
        name = syntax.STATE + name
    elif what == "output" and (position := result_position(name)) is not None:
        results = sketch.methods[sketch.calls[call - 1].method].results
        name = dict(enumerate(results)).get(position, name)
    return WrongValue(name, what == "output", kind)


def alike(one: Result, other: Result) -> bool:
    """Whether two programs that differ in their names only have failed in the same way."""
    if one.outcome is not Outcome.MISMATCH:
        return same_cause(one.cause, other.cause)
    firsts = [{(m.call, m.what, m.kind) for m in r.mismatches[:1]} for r in (one, other)]
    return firsts[0] == firsts[1]


def result_position(name: str) -> int | None:
    """Among a method's results, of an output that is one of them and no part of one."""
    found = re.fullmatch(r"result(?:\[(\d+)\])?", name)
    return int(found[1] or 0) if found else None
