"""What a program has, in words that its generated and its hand-written forms share."""

import ast
import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from e2e.fuzz.operators import OPERATORS
from e2e.sketch.records import Facts, Sketch, Step

DYNAMIC, REBINDING, CROSSED = "dynamic size", "rebinding", "one value along two axes"
ARGUMENT = "argument"
"""The producer of a value that no step makes."""

_TINY = 2e-6
_SYMBOLS: Mapping[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"},
    **{ast.MatMult: "matmul", ast.FloorDiv: "floor_divide", ast.Mod: "remainder"},
    **{ast.Gt: "gt", ast.GtE: "ge", ast.Lt: "lt", ast.LtE: "le", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"},
    **{ast.LShift: "bitwise_left_shift", ast.RShift: "bitwise_right_shift"},
}
_VIEWS = "getitem narrow unbind chunk t permute view squeeze diagonal expand slice clone contiguous"
_FILLS = ("full_like", "zeros_like", "ones_like", "fill_", "zero_")
_FAMILIES = dict.fromkeys(_VIEWS.split(), "view") | {o.name: o.family for o in OPERATORS}


@functools.lru_cache(maxsize=2**14)
def operator_of(code: str) -> str:
    """Such as `sum` for `t1 = x.sum(1)`, `t1 = torch.sum(x)` or `t1 = aten.sum.default(x)`."""
    (statement,) = ast.parse(code).body
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store()):
                return "setitem"
            case ast.Call(ast.Attribute(ast.Attribute(ast.Name("aten"), name))):
                return name
            case ast.Call(ast.Attribute(attr=name)):
                return name
            case ast.BinOp(op=symbol) | ast.Compare(ops=[symbol]):
                return _SYMBOLS[type(symbol)]
    return "getitem" if "[" in code else "assignment"


def operators_in(sketch: Sketch) -> set[str]:
    return {operator_of(step.code) for step in sketch.steps}


def family_of(operator: str) -> str:
    """Compilers treat the members of a family alike."""
    writes = operator in ("setitem", "assignment") or operator.endswith("_")
    return "write" if writes else _FAMILIES.get(operator, operator)


def pairs_in(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """Each operator, after each that gives it an operand."""
    makers: dict[str, str] = {}
    for step in steps:
        operator = operator_of(step.code)
        yield from ((makers.get(name, ARGUMENT), operator) for name in step.reads)
        makers |= dict.fromkeys(step.binds, operator)


def features_of(sketch: Sketch, facts: Mapping[str, Facts]) -> frozenset[str]:
    """Its operators, those on other types than f32 as `name:dtype` too, and its traits."""
    found = set(traits_of(sketch, facts))
    for key, method in sketch.methods.items():
        for step in method.steps:
            found.add(operator := operator_of(step.code))
            dtypes = [facts[key].types[name][0] for name in step.reads if name in facts[key].types]
            found |= {f"{operator}:{dtype}" for dtype in dtypes[:1] if dtype != "float32"}
    return frozenset(found)


def loosened(features: frozenset[str]) -> frozenset[str]:
    """With its family in the place of each operator."""
    return frozenset(
        each if " " in each or each == REBINDING else f"any {family_of(name)}{colon}{dtype}"
        for each in features
        for name, colon, dtype in [each.partition(":")]
    )


def traits_of(sketch: Sketch, facts: Mapping[str, Facts]) -> Iterator[str]:
    for key, method in sketch.methods.items():
        if any(method.dynamic.get(name) for name in method.parameters):
            yield DYNAMIC
        if not sketch.state.keys().isdisjoint(method.binds()):
            yield REBINDING
        for step, written in zip(method.steps, facts[key].writes, strict=True):
            for owner in written:
                kind = "argument" if owner in method.parameters else "local"
                yield f"write to {sketch.state[owner].kind if owner in sketch.state else kind}"
            yield from _indices(step.code)
        if _crosses(method.steps, facts[key]):
            yield CROSSED


def has_extremes(sketch: Sketch) -> bool:
    """Whether an argument has a NaN, an infinity or a size that no generated one starts with."""
    arguments = (data for call in sketch.calls for data in call.arguments.values())
    sizes = (np.abs(data.array[data.array != 0].astype(complex)) for data in arguments)
    return not all(((each > _TINY) & (each < 1 / _TINY)).all() for each in sizes)


def works_on_constant(sketch: Sketch, facts: Mapping[str, Facts]) -> bool:
    """Whether an operator takes a tensor that is known at compile time, or a view of one."""
    written = sketch.written(facts)
    for key, method in sketch.methods.items():
        known, owners = sketch.state.keys() - written, facts[key].owners
        for step, targets in zip(method.steps, facts[key].writes, strict=True):
            if (operator := operator_of(step.code)) in _FILLS:
                known |= targets.union(step.binds)
            elif family_of(operator) in ("view", "write"):
                known -= targets
            elif not known.isdisjoint(owners.get(name) for name in step.reads):
                return True
    return False


def _indices(code: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name | ast.Attribute):
            index = node.slice
            for item in index.elts if isinstance(index, ast.Tuple) else [index]:
                if isinstance(item, ast.Name | ast.UnaryOp):
                    yield "tensor index" if isinstance(item, ast.Name) else "negative index"


def _crosses(steps: Sequence[Step], facts: Facts) -> bool:
    """Whether a step takes two views of one computed value."""
    computed = {name for step in steps for name in step.binds}
    for step in steps:
        owners = [owner for name in step.reads if (owner := facts.owners.get(name)) in computed]
        if len(set(owners)) < len(owners):
            return True
    return False
