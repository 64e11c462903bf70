"""Telling causes apart. The signature does that for refusals, but not for wrong answers."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from e2e.reduce.failure import gist
from e2e.reduce.sketch import Facts, Method, Sketch
from e2e.results.records import Cause, Outcome, Stage

# Compilers treat the members of a family alike. Plain arithmetic is no feature at all.
_FAMILIES = {
    **dict.fromkeys(("narrow", "select", "chunk", "split", "unbind"), "part"),
    **dict.fromkeys(("t", "transpose", "permute"), "transpose"),
    **dict.fromkeys(("view", "reshape", "flatten", "squeeze", "unsqueeze"), "reshape"),
    **dict.fromkeys(("add_", "sub_", "mul_", "neg_", "clamp_", "copy_", "fill_", "zero_"), ""),
}


@dataclass(frozen=True)
class Fingerprint:
    symptom: str
    features: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return self.symptom + (f" with {', '.join(sorted(self.features))}" if self.features else "")


def of_cause(cause: Cause) -> Fingerprint | None:
    """None if the signature says too little.

    That of a wrong answer names only places, and compiled code that dies gives a bare signal or a
    general complaint, such as `out-of-bounds access`. A compiler's failed assertion is specific.
    """
    asserted = cause.stage is not Stage.RUN and ":" in cause.signature
    if cause.outcome is Outcome.ERROR or (cause.outcome is Outcome.CRASH and asserted):
        return Fingerprint(str(cause._replace(signature=gist(cause.signature))))
    return None


def of_program(
    sketch: Sketch, facts: Mapping[str, Facts], cause: Cause, returned: bool
) -> Fingerprint:
    """What goes wrong and, if that says too little, the program's kinds of view and write."""
    if found := of_cause(cause):
        return found
    symptom = str(cause)
    if cause.outcome is Outcome.MISMATCH:
        symptom = "wrong output" if returned else "wrong argument or state"
    features = {
        feature
        for key, method in sketch.methods.items()
        for feature in _features(sketch, method, facts[key])
    }
    return Fingerprint(symptom, frozenset(features - {""}))


def _features(sketch: Sketch, method: Method, facts: Facts) -> Iterator[str]:
    if any(method.dynamic.get(name) for name in method.parameters):
        yield "dynamic size"
    for step, written in zip(method.steps, facts.writes, strict=True):
        if not sketch.state.keys().isdisjoint(step.binds):
            yield "rebinding"
        for owner in written:
            kind = "argument" if owner in method.parameters else "local"
            yield f"write to {sketch.state[owner].kind if owner in sketch.state else kind}"
        for node in ast.walk(ast.parse(step.code)):
            match node:
                case ast.Call(ast.Attribute(attr=name)):
                    yield _FAMILIES.get(name, name)
                case ast.Compare():
                    yield "comparison"
                case ast.Subscript(ast.Name() | ast.Attribute(), index):
                    yield from _index_features(index)


def _index_features(index: ast.expr) -> Iterator[str]:
    for item in index.elts if isinstance(index, ast.Tuple) else [index]:
        match item:
            case ast.Name():
                yield "tensor index"
            case ast.UnaryOp():
                yield from ("part", "negative index")
            case ast.Slice(None, None, None):
                continue
            case ast.Slice(step=ast.Constant()):
                yield from ("part", "stride")
            case _:
                yield "part"
