"""Reading and rewriting the one-line statements that a sketch is made of."""

import ast
import functools
import keyword
import re
from collections.abc import Callable, Collection, Mapping

GLOBALS = frozenset({"torch", "F", "aten", "self", "bool", "int", "float", "complex", "slice", "_"})
STATE = "self."
NEGATIVE_ARGUMENT = re.compile(r"(\w\(|\b[a-z]\w*, |dim=)(-[1-9])(?=[,)])")
"""In a place where a call has its dimension: first, after its tensor, or by name."""


@functools.lru_cache(maxsize=2**14)
def reads(code: str) -> tuple[str, ...]:
    """The variables, and the state as `self.NAME`, that a statement or an expression uses."""
    return _names(code, ast.Load)


@functools.lru_cache(maxsize=2**14)
def binds(code: str) -> tuple[str, ...]:
    """The variables that a statement defines, and the state that it rebinds."""
    return _names(code, ast.Store)


def mentions(code: str, name: str) -> bool:
    """Whether it uses one of `GLOBALS`."""
    return re.search(rf"(?<![\w.]){name}\.", code) is not None


def renamed(code: str, names: Mapping[str, str]) -> str:
    if names.keys().isdisjoint((*reads(code), *binds(code))):
        return code

    def rename(node: ast.AST) -> ast.AST | None:
        new = names.get(_variable(node) or "")
        return ast.parse(new, mode="eval").body if new else None

    return _rewritten(code, rename)


def renumbered(code: str, numbers: Mapping[int, int]) -> str:
    """With other integer literals."""

    def renumber(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value in numbers:
            return ast.Constant(numbers[node.value])
        return None

    return _rewritten(code, renumber)


def identifier(text: str, taken: Collection[str] = ()) -> str:
    """A name like `text` that generated code can use."""
    stem = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_") or "x"
    name = stem = f"x{stem}" if stem[0].isdigit() else stem
    number = 1
    while name in taken or name in GLOBALS or keyword.iskeyword(name):
        number += 1
        name = f"{stem}_{number}"
    return name


def _variable(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("self"), name):
            return STATE + name
        case ast.Name(name) if name not in GLOBALS:
            return name
    return None


def _names(code: str, context: type) -> tuple[str, ...]:
    nodes = [
        node
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, context)
    ]
    nodes.sort(key=lambda node: node.col_offset)
    return tuple(dict.fromkeys(filter(None, map(_variable, nodes))))


def _rewritten(code: str, replacement: Callable[[ast.AST], ast.AST | None]) -> str:
    class Rewrite(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return replacement(node) or self.generic_visit(node)

    return ast.unparse(Rewrite().visit(ast.parse(code)))
