"""Copying live code into one script, with all that it needs of the harness and of a backend.

What belongs to any other package, such as the compiler, is imported and never copied: the script
must show what that package does on the day that it is run.
"""

import ast
import builtins
import functools
import importlib.util
import inspect
import math
import pathlib
import re
import sys
import types
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from e2e.reduce.repro import Import
from e2e.reduce.worker.sources import Unwritable, rewritten, source_of
from e2e.toolchains.environment import HARNESS_PACKAGES


@dataclass
class _Object:
    """An instance, written as a class that has just the members in use."""

    value: object
    name: str
    layers: list[dict[str, str]] = field(default_factory=lambda: [{}])
    """The text of each member; a further layer has what `super()` reaches from the one before."""


class Inliner:
    def __init__(self, taken: Mapping[str, Hashable], stand_ins: Mapping[Any, Any]) -> None:
        """`taken` has the script's own names, with their imports. A stand-in replaces its key."""
        self.imports: set[Import] = set()
        self._names = {origin: name for name, origin in taken.items()}
        self._stand_ins = {id(real): other for real, other in stand_ins.items()}
        self._copied: set[str] = set()
        self._blocks: list[str] = []
        self._objects: list[_Object] = []

    def expression(self, value: Any) -> str:
        """Python for the value. Whatever it needs will come from `flush`."""
        value = self._stand_ins.get(id(value), value)
        if type(value) is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or type(value) in (bool, int, float, str, bytes):
            return repr(value)
        if type(value) in (list, tuple, set, frozenset):
            items = f"[{', '.join(map(self.expression, value))}]"
            return items if type(value) is list else f"{type(value).__name__}({items})"
        if type(value) is dict:
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, pathlib.Path):
            return f"{self._imported('pathlib', 'Path')}({str(value)!r})"
        if isinstance(value, types.ModuleType):
            return self._imported(value.__name__, "", value.__name__.rpartition(".")[2])
        if isinstance(value, functools.partial):
            parts = [*map(self.expression, (value.func, *value.args))]
            parts += [f"**{self.expression(value.keywords)}"] * bool(value.keywords)
            return f"{self._imported('functools', 'partial')}({', '.join(parts)})"
        if inspect.isclass(value) or inspect.isroutine(value):
            home, name = value.__module__, value.__qualname__
            if getattr(sys.modules.get(home), name, None) is not value:
                raise Unwritable(f"{name} is not defined at the top of a module")
            return self._global(home, name) if self._copies(home) else self._imported(home, name)
        if type(value).__module__ == "torch" and re.fullmatch(r"torch\.\w+", repr(value)):
            return self._imported("torch", "") + repr(value).removeprefix("torch")
        if not self._copies(type(value).__module__):
            raise Unwritable(f"it holds a {type(value).__name__}, which has no form as text")
        return self.instance(value)

    def instance(self, value: object) -> str:
        """As `expression`, for an object whose class is to be copied wherever it is from."""
        self.copy_from(value)
        origin = ("object", id(value))
        if origin not in self._names:
            self._objects.append(_Object(value, self._name(origin, type(value).__name__)))
        return f"{self._names[origin]}()"

    def copy_from(self, value: object) -> None:
        """Have objects of this one's class copied, wherever they are met."""
        self._copied |= {kind.__module__ for kind in _classes(value)}

    def flush(self, *members: str) -> str:
        """The definitions since the last call, each after those that it needs.

        Of an object's members it has those named here, and any whose name the code uses.
        """
        before = None
        while before != (text := self._joined()):
            before = text
            used = {"__call__", *members, *re.findall(r"(?<=[\w)\]])\.([A-Za-z_]\w*)", text)}
            for each in list(self._objects):
                for name in sorted(used - each.layers[0].keys()):
                    self._add_member(each, name, 0, _classes(each.value))
        self._blocks, self._objects = [], []
        return text

    def _joined(self) -> str:
        blocks = list(self._blocks)
        for each in reversed(self._objects):
            base = ""
            for depth, layer in reversed(list(enumerate(each.layers))):
                name = each.name + "Base" * depth
                members = sorted(layer.values(), key=lambda text: "\n" in text)
                body = "".join(f"\n\n{m}" if "\n" in m else f"\n{m}" for m in members)
                blocks.append(f"class {name}{base}:\n{body.lstrip(chr(10)) or '    pass'}")
                base = f"({name})"
        return "\n\n\n".join(blocks)

    def _add_member(self, each: _Object, name: str, depth: int, classes: list[type]) -> None:
        if name.startswith("__") and name != "__call__":
            return
        own = getattr(each.value, "__dict__", {}) if depth == 0 else {}
        owner = next((kind for kind in classes if name in vars(kind)), None)
        if name not in own and owner is None:
            return
        each.layers += [{} for _ in range(depth + 1 - len(each.layers))]
        method = owner and source_of(owner.__module__).member(owner, name)
        if owner and method:
            text = self._statement(owner.__module__, method)
            each.layers[depth][name] = re.sub(r"(?m)^" + " " * (method.col_offset - 4), "", text)
            for inherited in re.findall(r"\bsuper\(\)\.(\w+)", text):
                self._add_member(each, inherited, depth + 1, classes[classes.index(owner) + 1 :])
            return
        value = own[name] if name in own else getattr(each.value, name)
        try:
            text = self.expression(value)
        except Unwritable as error:
            raise Unwritable(f"{each.name}.{name}: {error}") from None
        unbound = isinstance(value, types.FunctionType)
        each.layers[depth][name] = f"    {name} = {f'staticmethod({text})' if unbound else text}"

    def _statement(self, module: str, statement: ast.stmt) -> str:
        def rename(name: str, attribute: str) -> tuple[str, bool]:
            names = vars(sys.modules[module])
            if name not in names:
                if not hasattr(builtins, name) and name != getattr(statement, "name", ""):
                    raise Unwritable(f"{name} is not defined at the top of {module}")
                return name, False
            value = names[name]
            if attribute and inspect.ismodule(value) and self._copies(value.__name__):
                return self._global(value.__name__, attribute), True
            return self._global(module, name), False

        return rewritten(source_of(module).of(statement), rename)

    def _global(self, module: str, name: str) -> str:
        """The script's name for a global of a module that is copied from."""
        if (origin := f"{module}:{name}") in self._names:
            return self._names[origin]
        value = getattr(sys.modules[module], name)
        statements = source_of(module).binding(name)
        if id(value) in self._stand_ins or not statements:
            return self.expression(value)
        if isinstance(last := statements[-1], ast.Import | ast.ImportFrom):
            return self._through(
                module, name, statements if isinstance(last, ast.Import) else [last]
            )
        new = self._name(origin, name)
        texts = [self._statement(module, statement) for statement in statements]
        block = re.sub(rf"(?m)^(def|class) {name}\b", rf"\1 {new}", "\n".join(texts))
        if block not in self._blocks:  # One statement can bind several names.
            self._blocks.append(block)
        return new

    def _through(self, module: str, name: str, statements: list[ast.stmt]) -> str:
        """The script's name for what a module has imported under `name`."""
        found = ""
        for statement in statements:
            for alias in getattr(statement, "names", ()):
                if (alias.asname or alias.name.partition(".")[0]) != name:
                    continue
                if not isinstance(statement, ast.ImportFrom):
                    found = self._imported(alias.name, "", alias.asname or "")
                    continue
                relative = "." * statement.level + (statement.module or "")
                home = importlib.util.resolve_name(relative, sys.modules[module].__package__)
                if self._copies(home):
                    return self._global(home, alias.name)
                return self._imported(home, alias.name, name)
        return found

    def _imported(self, module: str, member: str, alias: str = "") -> str:
        if not (member or alias) and "." in module:  # `import a.b` binds `a`.
            self.imports.add(Import(module))
            return self._imported(module.partition(".")[0], "")
        name = self._name(Import(module, member), alias or member or module)
        self.imports.add(Import(module, member, "" if name == (member or module) else name))
        return name

    def _name(self, origin: Hashable, wanted: str) -> str:
        if origin not in self._names:
            while wanted in self._names.values():
                wanted += "_"
            self._names[origin] = wanted
        return self._names[origin]

    def _copies(self, module: str) -> bool:
        return module in self._copied or module.partition(".")[0] in HARNESS_PACKAGES


def _classes(value: object) -> list[type]:
    return [kind for kind in type(value).__mro__ if kind.__module__ not in sys.stdlib_module_names]
