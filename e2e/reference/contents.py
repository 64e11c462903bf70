"""What containers and objects hold, however nested: taking note of it, and putting it back."""

import contextlib
import enum
import functools
import hashlib
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import is_not
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from e2e.reference.values import Number

Opens = Callable[[Any], bool]
"""Whether to look inside an object that is no built-in container."""

VALUES = (Tensor, Number, torch.SymInt, torch.SymFloat, torch.SymBool)
"""What compiled code can compute. Anything else that is not opened is built into it."""
CALLABLES = (types.FunctionType, types.MethodType, types.BuiltinMethodType, functools.partial)

_CONTAINERS = (dict, list, tuple, deque, set)
_EXACT = (Number, str, bytes, type(None), slice, range, enum.Enum, np.generic)
_EXACT_IN_TORCH = (torch.dtype, torch.device, torch.layout, torch.memory_format)
_CLOSED = (*VALUES, *_EXACT, *_EXACT_IN_TORCH, *CALLABLES, type, types.ModuleType)
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")


@dataclass(frozen=True)
class Field:
    """A key that is an attribute's name."""

    name: str


@dataclass(frozen=True)
class _Value:
    name: str


@dataclass(eq=False)
class _Node:
    kind: type
    holder: Any
    """None for a container that is made anew each time."""
    parts: list[tuple[Any, Any]] = field(default_factory=list)


def is_open(value: Any) -> bool:
    home = type(value).__module__ or ""
    inner = hasattr(value, "__dict__") or bool(_slots(type(value)))
    return inner and not home.startswith(("torch._", "torch.jit", "logging"))


class Contents:
    """All that is reachable from some named roots, as it is when this is made.

    Objects whose ids are `closed` are not looked into. With `copied`, `fill` makes new lists
    and dicts, and leaves the roots' own alone.
    """

    def __init__(
        self,
        roots: Iterable[tuple[str, Any]],
        opens: Opens = is_open,
        *,
        closed: Collection[int] = (),
        copied: bool = False,
    ) -> None:
        self.leaves: dict[str, Any] = {}
        """All that was not opened, under names such as `cache.keys[0]`."""
        self.paths: dict[str, tuple[Any, ...]] = {}
        """The keys that lead to each of the `VALUES`, after the number of its root."""
        self.form: list[tuple[Hashable, ...]] = []
        """Equal for contents that differ in their `VALUES` alone."""
        self.opened: dict[str, Any] = {}
        self._opens, self._closed, self._copied = opens, closed, copied
        seen: dict[int, _Node] = {}
        self._roots = [self._note(v, name, (n,), seen) for n, (name, v) in enumerate(roots)]
        self._kept = [node for node in seen.values() if node.holder is not None]
        self._members = [(node.holder, _members(node.holder)) for node in self._kept]

    def is_current(self) -> bool:
        """Whether each object in it is sure to hold just what it did. Tensors may be written."""
        for holder, then in self._members:
            now = _members(holder)
            if now is None or then is None or len(now) != len(then) or any(map(is_not, now, then)):
                return False
        return True

    def values(self) -> dict[str, Any]:
        return {name: self.leaves[name] for name in self.paths}

    def fill(self, values: Mapping[str, Any]) -> list[Any]:
        """The roots as they were, with `values` in place of the leaves of those names."""
        made: dict[_Node, Any] = {}

        def make(part: Any) -> Any:
            if isinstance(part, _Value):
                return values[part.name] if part.name in values else self.leaves[part.name]
            if not isinstance(part, _Node):
                return part
            if issubclass(part.kind, tuple):
                return _as_tuple(part.kind, [make(item) for _, item in part.parts])
            if part not in made:
                made[part] = part.kind() if part.holder is None else part.holder
                _replace_parts(made[part], [(key, make(item)) for key, item in part.parts])
            return made[part]

        return [make(root) for root in self._roots]

    @contextlib.contextmanager
    def filled(self, values: Mapping[str, Any]) -> Iterator[list[Any]]:
        """Like `fill`, but the objects get back what they hold now when the block ends."""
        present = [(node.holder, _parts(node.holder)) for node in self._kept]
        try:
            yield self.fill(values)
        finally:
            for holder, parts in present:
                _replace_parts(holder, parts)

    def release(self) -> None:
        """Let go of the tensors; `fill` must then be given one for each."""
        self.leaves = {k: v for k, v in self.leaves.items() if not isinstance(v, Tensor)}
        self.opened, self._members = {}, []

    def _note(self, value: Any, name: str, path: tuple[Any, ...], seen: dict[int, _Node]) -> Any:
        if isinstance(value, VALUES):
            self.leaves[name], self.paths[name] = value, path
            self.form.append((name,))
            return _Value(name)
        kind = type(value)
        if isinstance(value, set | np.ndarray):  # Its members have no names of their own.
            self.leaves[name] = value
            self.form.append((name, identity(value)))
            return seen.setdefault(id(value), _Node(kind, value, _parts(value)))
        if id(value) in self._closed or not (
            isinstance(value, _CONTAINERS)
            or (not isinstance(value, _CLOSED) and self._opens(value))
        ):
            self.leaves[name] = value
            self.form.append((name, identity(value)))
            return value
        if id(value) in seen:
            self.form.append((name, list(seen).index(id(value))))
            return seen[id(value)]
        anew = isinstance(value, tuple) or (self._copied and kind in (dict, list))
        node = _Node(kind, None if anew else value)
        keys = map(identity, _keys(value)) if isinstance(value, dict | torch.Size) else ()
        self.form.append((name, kind, *keys))
        if not isinstance(value, tuple):
            seen[id(value)], self.opened[name] = node, value
        is_table = len(path) > 1 and isinstance(path[-1], Field) and path[-1].name in _MODULE_TABLES
        for index, (key, item) in enumerate(_parts(value)):
            label = f".{key}" if is_table else _label(value, index, key, item)
            node.parts.append((key, self._note(item, name + label, (*path, key), seen)))
        return node


def identity(leaf: Any) -> Hashable:
    """Equal for leaves that a program cannot tell apart, as long as both exist."""
    if isinstance(leaf, (*_EXACT, *_EXACT_IN_TORCH)):
        return repr(leaf)
    if isinstance(leaf, np.ndarray):
        return str(leaf.dtype), leaf.shape, hashlib.sha256(leaf.tobytes()).hexdigest()
    if isinstance(leaf, set):
        return tuple(sorted(map(str, map(identity, leaf))))
    if isinstance(leaf, tuple):
        return tuple(map(identity, leaf))
    if isinstance(leaf, types.MethodType):  # Each use of a method makes a new one.
        return id(leaf.__self__), id(leaf.__func__)
    return id(leaf)


def get_at(holder: Any, path: Iterable[Any]) -> Any:
    for key in path:
        holder = (
            object.__getattribute__(holder, key.name) if isinstance(key, Field) else holder[key]
        )
    return holder


def put_at(holder: Any, path: tuple[Any, ...], value: Any) -> Any:
    """The holder with `value` at the end of the path; a new one if it is a tuple."""
    if not path:
        return value
    key = path[0]
    item = put_at(get_at(holder, [key]), path[1:], value)
    if isinstance(holder, tuple):
        return _as_tuple(type(holder), [*holder[:key], item, *holder[key + 1 :]])
    if isinstance(key, Field):
        _set_field(holder, key.name, item)
    else:
        holder[key] = item
    return holder


def _parts(holder: Any) -> list[tuple[Any, Any]]:
    if isinstance(holder, np.ndarray):
        return [(..., holder.copy())]
    items: list[tuple[Any, Any]] = []
    if isinstance(holder, dict):
        items += _base(holder).items(holder)
    elif isinstance(holder, _CONTAINERS):
        items += enumerate(_keys(holder))
    if type(holder) in _CONTAINERS or isinstance(holder, tuple):
        return items
    items += [(Field(name), item) for name, item in getattr(holder, "__dict__", {}).items()]
    for name, slot in _slots(type(holder)).items():
        with contextlib.suppress(AttributeError):
            items.append((Field(name), slot.__get__(holder)))
    return items


def _members(holder: Any) -> list[Any] | None:
    """As `_parts`, but flat and quick. None for what takes a longer look."""
    if isinstance(holder, np.ndarray) or _slots(type(holder)):
        return None
    own = getattr(holder, "__dict__", {})
    items = _base(holder).values(holder) if isinstance(holder, dict) else ()
    return [*_keys(holder), *items, type(holder), *own, *own.values()]


def _base(holder: Any) -> Any:
    """The built-in type, whose methods serve: a subclass's may be frozen, or load items lazily."""
    if (kind := type(holder)) in _CONTAINERS:
        return kind
    return next(each for each in (OrderedDict, *_CONTAINERS) if isinstance(holder, each))


def _keys(holder: Any) -> Iterable[Any]:
    return _base(holder).__iter__(holder) if isinstance(holder, _CONTAINERS) else ()


def _replace_parts(holder: Any, parts: list[tuple[Any, Any]]) -> None:
    if isinstance(holder, np.ndarray):
        if holder.flags.writeable:
            holder[...] = parts[0][1]
        return
    items = [(key, item) for key, item in parts if not isinstance(key, Field)]
    if isinstance(holder, dict):
        base = _base(holder)
        base.clear(holder)
        for key, item in items:
            base.__setitem__(holder, key, item)
    elif isinstance(holder, _CONTAINERS):
        base = _base(holder)
        base.clear(holder)
        getattr(base, "update" if base is set else "extend")(holder, [item for _, item in items])
    if type(holder) in _CONTAINERS:
        return
    getattr(holder, "__dict__", {}).clear()
    for slot in _slots(type(holder)).values():
        with contextlib.suppress(AttributeError):
            slot.__delete__(holder)
    for key, item in parts:
        if isinstance(key, Field):
            _set_field(holder, key.name, item)


def _set_field(holder: Any, name: str, item: Any) -> None:
    if slot := _slots(type(holder)).get(name):
        slot.__set__(holder, item)
    else:
        vars(holder)[name] = item


def _find_slots(kind: type) -> dict[str, Any]:
    return {
        name: member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


_slots: Callable[[type], dict[str, Any]] = functools.lru_cache(maxsize=64)(_find_slots)


def _as_tuple(kind: Any, items: list[Any]) -> Any:
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def _label(holder: Any, index: int, key: Any, item: Any) -> str:
    if isinstance(key, Field):
        if isinstance(holder, nn.Module) and key.name in _MODULE_TABLES:
            return ""
        # Some dicts keep each item as an attribute too, which is then one leaf and not two.
        mirrored = isinstance(holder, dict) and dict.get(holder, key.name, holder) is item
        return f"[{key.name!r}]" if mirrored else f".{key.name}"
    if isinstance(holder, tuple) and hasattr(holder, "_fields"):
        return f".{holder._fields[index]}"
    if isinstance(holder, OrderedDict) and isinstance(key, int):
        return f"[#{index}]"  # Hooks are kept under numbers that differ from run to run.
    # The text of any other key, such as a parameter, would not be a stable name.
    stable = isinstance(key, str | int) or (
        isinstance(key, tuple) and all(isinstance(each, str | int) for each in key)
    )
    return f"[{key!r}]" if stable else f"[#{index}]"
