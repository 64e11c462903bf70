"""The variables that a module's code can reach: attributes, globals, closures, those of classes."""

import dis
import functools
import inspect
import sys
import types
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from e2e.authoring.training import Loop
from e2e.libraries import is_installed
from e2e.reference.contents import CALLABLES, Contents, is_open
from e2e.torch_internals import eager

ABSENT: Any = object()
"""The value of a variable that does not exist."""

_ATTRIBUTE = "the attribute"
_MODULE_INTERNALS = frozenset(vars(nn.Module()))
_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy"}


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    role: str
    """What users call it, as in "the global"."""
    holder: Any
    key: str
    get: Callable[[], Any]
    set: Callable[[Any], None] | None
    """None if it cannot be rebound."""

    @property
    def is_state(self) -> bool:
        """Whether it is an attribute of the module, or of one of its children."""
        return self.role == _ATTRIBUTE


@dataclass(frozen=True)
class Scene:
    """The variables at one moment."""

    held: Mapping[Variable, Contents]
    listed: frozenset[int]
    """The holders all of whose variables were seen: any other of theirs did not exist."""

    def of(self, variable: Variable) -> Contents | None:
        """None if no code could reach it at the time."""
        if variable not in self.held and id(variable.holder) in self.listed:
            return Contents([(variable.name, ABSENT)])
        return self.held.get(variable)

    def values(self) -> dict[str, Any]:
        return {name: held.leaves[name] for held in self.held.values() for name in held.paths}


class Variables:
    """Finds them for one instance of a module. Libraries' own variables are not looked into."""

    def __init__(self, root: nn.Module, package: str) -> None:
        """`package` counts as the user's code even where it is installed."""
        self.modules = dict(root.named_modules(remove_duplicate=False))
        self._tree = set(map(id, self.modules.values()))
        self._package = package.partition(".")[0]
        self._known: dict[Hashable, Variable] = {}
        self._last: dict[Variable, tuple[Any, Contents]] = {}
        self._names: dict[str, Hashable] = {}

    def opens(self, value: Any) -> bool:
        return id(value) not in self._tree and not isinstance(value, Loop) and is_open(value)

    def look_inside(self) -> Scene:
        """The module's attributes alone."""
        own = [variable for variable in self._attributes() if variable.is_state]
        return Scene({each: self._held(each, ()) for each in own}, frozenset(self._tree))

    def look(self, given: Iterable[Any] = ()) -> Scene:
        """The scene now. `given` are further objects whose code may run, such as arguments."""
        found: dict[Variable, Contents] = {}
        listed, opened = set(self._tree), set[int]()
        pending = [*given, *self.modules.values()]

        def note(variable: Variable) -> None:
            if variable not in found:
                held = found[variable] = self._held(variable, opened)
                opened.update(map(id, held.opened.values()))
                if len(held.leaves) > len(held.paths) or held.opened:
                    pending.extend([*held.leaves.values(), *held.opened.values()])

        for variable in sorted(self._attributes(), key=lambda each: not each.is_state):
            note(variable)
        visited = {}
        while pending:
            value = pending.pop()
            is_code = isinstance(value, (*CALLABLES, type, property, staticmethod, classmethod))
            code = value if is_code else type(value)
            if id(code) not in visited:
                visited[id(code)] = code
                for variable in self._reached_by(code, pending, listed):
                    note(variable)
        return Scene(found, frozenset(listed))

    def _held(self, variable: Variable, opened: Collection[int]) -> Contents:
        """Most hold what they did at the last look, and need not be gone through again."""
        value = variable.get()
        last, held = self._last.get(variable, (ABSENT, None))
        if held and value is last and held.is_current():
            return held
        if variable.is_state:
            held = Contents([(variable.name, value)], self.opens)
        else:
            held = Contents([(variable.name, value)], self._opens_outside, closed=opened)
        # What another variable leads into depends on those that were opened before it.
        if variable.is_state or not held.opened or (isinstance(value, dict) and not value):
            self._last[variable] = value, held
        return held

    def _attributes(self) -> Iterator[Variable]:
        for prefix, module in self.modules.items():
            own = vars(module)
            # Those of a TorchScript module can give their keys, but cannot be iterated.
            registers = *eager.tables(module), eager.children(module)
            tables = [(table, [*table.keys()]) for table in registers]
            tables.insert(2, (own, [key for key in own if key not in _MODULE_INTERNALS]))
            for table, keys in [*tables, (own, [key for key in eager.HOOKS if key in own])]:
                for key in keys:
                    if (known := (prefix, id(table), key)) not in self._known:
                        name = self._new(f"{prefix}.{key}" if prefix else key, (prefix, key))
                        role = "the hooks" if key in eager.HOOKS else _ATTRIBUTE
                        self._known[known] = Variable(name, role, module, key, *_item(table, key))
                    yield self._known[known]
            yield self._variable(f"type({prefix})", "the class", module, "__class__")
        for key, hooks in eager.global_hooks().items():
            yield self._fixed(key, "the hooks", hooks)

    def _reached_by(self, code: Any, pending: list[Any], listed: set[int]) -> Iterator[Variable]:
        """The variables of a class or a callable. Further code to follow goes into `pending`."""
        if isinstance(code, type):
            pending += code.__bases__
            if self._is_users(code.__module__):
                listed.add(id(code))
                for key, member in vars(code).items():
                    if not key.startswith(("__", "_abc_")):
                        name = f"{code.__name__}.{key}"
                        yield self._variable(name, "the class attribute", code, key)
                    elif isinstance(member, types.FunctionType):
                        pending.append(member)
        elif isinstance(code, functools.partial):
            pending.append(code.func)
            yield self._fixed("partial.args", "the bound argument", code.args)
            yield self._fixed("partial.keywords", "the bound argument", code.keywords)
        elif isinstance(code, types.FunctionType):
            pending.append(getattr(code, "__wrapped__", None))
            if self._is_users(code.__globals__.get("__name__")):
                listed.add(id(code))
                yield from self._of_function(code)
        else:
            pending += [getattr(code, name, None) for name in ("__func__", "fget")]
            owner = getattr(code, "__self__", None)
            if not isinstance(owner, types.ModuleType | None) and id(owner) not in self._tree:
                yield self._fixed(type(owner).__name__, "the object", owner)

    def _of_function(self, function: types.FunctionType) -> Iterator[Variable]:
        code, home = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            yield self._variable(name, "the closure's variable", cell, "cell_contents")
        for key in vars(function):
            if not key.startswith("__"):
                name = f"{function.__name__}.{key}"
                yield self._variable(name, "the function's attribute", function, key)
        for key in ("__defaults__", "__kwdefaults__"):
            if getattr(function, key):
                yield self._variable(f"{function.__name__}.{key}", "the default", function, key)
        global_names, attributes = _names_in(code)
        tables = [("", home)]
        for prefix, table in tables:
            for name in attributes if prefix else global_names:
                value = table.get(name, ABSENT)
                if not isinstance(value, types.ModuleType):
                    yield self._variable(prefix + name, "the global", table, name)
                elif self._is_users(value.__name__) and all(
                    vars(value) is not t for _, t in tables
                ):
                    tables.append((f"{prefix}{name}.", vars(value)))

    def _variable(self, name: str, role: str, holder: Any, key: str) -> Variable:
        if (id(holder), key) not in self._known:
            access = _item(holder, key) if isinstance(holder, dict) else _attribute(holder, key)
            self._known[id(holder), key] = Variable(
                self._new(name, (id(holder), key)), role, holder, key, *access
            )
        return self._known[id(holder), key]

    def _fixed(self, name: str, role: str, value: Any) -> Variable:
        if id(value) not in self._known:
            self._known[id(value)] = Variable(
                self._new(name, id(value)), role, None, "", lambda: value, None
            )
        return self._known[id(value)]

    def _new(self, name: str, owner: Hashable) -> str:
        while self._names.setdefault(name, owner) != owner:
            name += "'"
        return name

    def _opens_outside(self, value: Any) -> bool:
        plain = isinstance(value, nn.Module | types.SimpleNamespace)
        return self.opens(value) and (plain or self._is_users(type(value).__module__))

    def _is_users(self, module: str | None) -> bool:
        return _is_users(module or "", self._package)


def _is_users(module: str, package: str) -> bool:
    top = module.partition(".")[0]
    if top == "e2e":
        return module.startswith("e2e.cases")
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return top == package or not (top in _LIBRARIES or is_installed(file))


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[Sequence[str], Sequence[str]]:
    """The globals that it or a function inside it uses, and all of the names that they use."""
    codes = [code]
    for each in codes:
        codes += filter(inspect.iscode, each.co_consts)
    names = dict.fromkeys(name for each in codes for name in each.co_names if name[:2] != "__")
    used = {i.argval for each in codes for i in dis.get_instructions(each) if "GLOBAL" in i.opname}
    return [name for name in names if name in used], list(names)


Access = tuple[Callable[[], Any], Callable[[Any], None]]


def _item(table: dict[str, Any], key: str) -> Access:
    def put(value: Any) -> None:
        table[key] = value
        if value is ABSENT:
            del table[key]

    return lambda: table[key] if key in table else ABSENT, put  # noqa: SIM401


def _attribute(holder: Any, key: str) -> Access:
    def get() -> Any:
        if isinstance(holder, type):
            return vars(holder).get(key, ABSENT)
        try:
            return getattr(holder, key, ABSENT)
        except ValueError:  # A closure's variable that has no value yet.
            return ABSENT

    def put(value: Any) -> None:
        if value is get():
            return
        if value is ABSENT:
            delattr(holder, key)
        else:
            setattr(holder, key, value)

    return get, put
