"""Telling causes apart. The signature does that for refusals, but not for wrong answers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from e2e.fuzz import features
from e2e.reduce.failure import WrongValue, gist, names_its_fault
from e2e.results.records import Cause
from e2e.sketch import syntax
from e2e.sketch.records import Facts, Sketch

OVERWRITTEN = "an argument or state that is only read is overwritten"
# Any program has these between its other operators, and one serves as well as another.
_GLUE = ("elementwise", "view", "write")
# An assignment to a part of a tensor is exported as one of these.
_SCATTERING = ("indexing", "rearrangement")
# By the time that operators are fused, these are reductions like any other.
_REDUCING = ("pooling", "normalisation")
_RESHAPING = {"view", "reshape", "flatten"}
# Symbols, and shapes of any rank.
_NAMED = re.compile(r'"__[\w.]+"|@\w+|(?<=<)\[[\d,?]*\]')


@dataclass(frozen=True)
class Fingerprint:
    symptom: str
    features: frozenset[str] = frozenset()
    flagged: bool = False
    """Whether it needs flags of a variant."""
    without_f32: bool = False
    """Whether only other dtypes were wrong, so that it says nothing of f32."""

    def __str__(self) -> str:
        return self.symptom + (f" with {', '.join(sorted(self.features))}" if self.features else "")


def of_cause(cause: Cause) -> Fingerprint | None:
    """None if the signature says too little."""
    if names_its_fault(cause):
        signature = gist(_NAMED.sub("_", cause.signature))
        return Fingerprint(str(cause._replace(signature=signature)))
    return None


def of_program(
    sketch: Sketch, facts: Mapping[str, Facts], cause: Cause, wrong: WrongValue | None
) -> Fingerprint:
    """What goes wrong in a reduced program and, if that says too little, what it takes."""
    if found := of_cause(cause):
        return found
    if wrong is None:
        return Fingerprint(f"{cause.outcome} at {cause.stage}", _essence(sketch, facts))
    if not wrong.returned and wrong.name not in sketch.written(facts):
        families = {features.family_of(name) for name in features.operators_in(sketch)}
        return Fingerprint(OVERWRITTEN, frozenset(families - {*_GLUE, *_SCATTERING}))
    symptom = "wrong shape or dtype" if wrong.kind == "type" else "wrong values"
    dtypes = {dtype for each in facts.values() for dtype, _ in each.types.values()}
    if features.has_extremes(sketch):  # So it hides no fault on ordinary values.
        symptom += " for extreme operands"
    return Fingerprint(symptom, _essence(sketch, facts), without_f32="float32" not in dtypes)


def _essence(sketch: Sketch, facts: Mapping[str, Facts]) -> frozenset[str]:
    """What its variants have too.

    A fault of one or two operators is theirs. One of fusing or of reusing memory shows with any
    operators of the same families, so it goes by those, and by what is written to.
    """
    traits = {
        trait.replace("buffer", "state").replace("attribute", "state")
        for trait in features.traits_of(sketch, facts)
    } - {"write to local"}
    names = features.operators_in(sketch)
    families = {features.family_of(name) for name in names}
    negative = any(syntax.NEGATIVE_ARGUMENT.search(step.code) for step in sketch.steps)
    if negative and "indexing" in families:
        return frozenset({"indexing", "negative dimension"})  # Reducing has tried the positive.
    if families <= {*_GLUE, "comparison"} and features.works_on_constant(sketch, facts):
        return frozenset({"constant operand"})  # Many operators come down to a few folded ones.
    if features.DYNAMIC in traits and names & _RESHAPING and "write" not in families:
        return frozenset({features.DYNAMIC, "reshape"})  # Any neighbour may trip over its sizes.
    if features.CROSSED in traits:
        families = {"reduction" if family in _REDUCING else family for family in families}
    if features.CROSSED in traits or "write" in families:
        families -= {*_GLUE, "comparison", "cast"}
        return frozenset(traits | families)
    telling = {name for name in names if features.family_of(name) not in _GLUE}
    if len(telling) > 1:
        return frozenset(traits | families - set(_GLUE))
    return frozenset(traits | (telling or names - {"unsqueeze"} or names))
