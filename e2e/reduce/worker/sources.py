"""Finding, in the text of a module, what defines a name and what that definition refers to."""

import ast
import functools
import inspect
import re
import symtable
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_WIDTH = 100
_SPREAD_SIGNATURE = re.compile(r"( *def \w+\()\n([\w\s,=*.]+)\):")


class Unwritable(Exception):
    """Something cannot be put into a script. The message says what."""


@dataclass(frozen=True)
class ModuleSource:
    text: str
    tree: ast.Module

    def binding(self, name: str) -> list[ast.stmt]:
        """The top-level statements that give the name its value."""
        return [statement for statement in self.tree.body if name in bound_by(statement)]

    def member(self, kind: type, name: str) -> ast.FunctionDef | None:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                methods = (each for each in node.body if isinstance(each, ast.FunctionDef))
                return next((method for method in methods if method.name == name), None)
        return None

    def of(self, statement: ast.stmt) -> str:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        return "\n".join(self.text.split("\n")[first - 1 : statement.end_lineno])


@functools.cache
def source_of(module: str) -> ModuleSource:
    try:
        text = inspect.getsource(sys.modules[module])
    except (KeyError, OSError, TypeError):
        raise Unwritable(f"the source of {module} is not at hand") from None
    return ModuleSource(text, ast.parse(text))


def bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            return [alias.asname or alias.name.partition(".")[0] for alias in names]
        case ast.Assign(targets=targets):
            return [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.AugAssign(target=ast.Name(id=name)):
            return [name]
    return []


def rewritten(text: str, rename: Callable[[str, str], tuple[str, bool]]) -> str:
    """A statement without the annotations of its functions, and with its globals renamed.

    `rename` gets each global and the attribute that is taken of it, if any. It gives the new name,
    and whether that stands for the attribute too. Comments and layout stay as they are.
    """
    # A method keeps its indentation, which a string of several lines may share.
    head = "if 1:\n" if text.startswith(" ") else ""
    text = _SPREAD_SIGNATURE.sub(_on_one_line, _edited(head + text, _annotations))
    table = symtable.symtable(text, "<script>", "exec")
    names = set(_globals(table))

    def renames(tree: ast.Module, place: "_Place", _: bytes) -> Iterator[tuple[int, int, str]]:
        taken = {id(node.value): node for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in names:
                attribute = taken.get(id(node))
                new, whole = rename(node.id, attribute.attr if attribute else "")
                yield *place(attribute if whole and attribute else node), new

    return _edited(text, renames).removeprefix(head)


_Place = Callable[[ast.expr | ast.arg], tuple[int, int]]
_Edits = Callable[[ast.Module, _Place, bytes], Iterator[tuple[int, int, str]]]


def _edited(text: str, edits: _Edits) -> str:
    data, starts = text.encode(), [0, 0]
    for line in data.split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)

    def place(node: ast.expr | ast.arg) -> tuple[int, int]:
        end = starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return starts[node.lineno] + node.col_offset, end

    for start, end, new in sorted(edits(ast.parse(text), place, data), reverse=True):
        data = data[:start] + new.encode() + data[end:]
    return data.decode()


def _annotations(tree: ast.Module, place: _Place, data: bytes) -> Iterator[tuple[int, int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and node.annotation:
            start, end = place(node)
            has_default = data.startswith(b" = ", end)
            yield start, end + 3 * has_default, node.arg + "=" * has_default
        elif isinstance(node, ast.FunctionDef) and node.returns:
            start, end = place(node.returns)
            yield data.rindex(b")", 0, start) + 1, data.index(b":", end), ""


def _on_one_line(signature: re.Match[str]) -> str:
    line = f"{signature[1]}{' '.join(signature[2].split()).removesuffix(',')}):"
    return line if len(line) <= _WIDTH else signature[0]


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
    for child in table.get_children():
        yield from _globals(child)
