"""One call of a PyTorch function as the expression that a person would write."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import resolve_name

from e2e.sketch import literals
from e2e.sketch.worker.tensors import Unprintable

_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "matmul": "@"},
    **{"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "eq": "==", "ne": "!="},
    **{"truediv": "/", "floordiv": "//", "mod": "%", "and": "&", "or": "|", "xor": "^"},
    **{"lshift": "<<", "rshift": ">>"},
}
_CASTS = ("__bool__", "__int__", "__float__")
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def operator_name(function: Any) -> str:
    """Such as `Tensor.add_`, `F.relu`, `torch.cat` or `aten.convolution_backward.default`."""
    name: str | None = resolve_name(function)
    if name is None:
        short = getattr(function, "__name__", "")
        homes = {"torch": torch, "torch.Tensor": torch.Tensor}
        name = next(
            (f"{p}.{short}" for p, h in homes.items() if getattr(h, short, 0) is function), None
        )
    if name is None:
        return f"?.{getattr(function, '__name__', function)}"
    if not name.startswith(("torch.", "aten.")):
        return f"torch.ops.{name}"
    return name.replace("torch.nn.functional.", "F.").replace("torch.Tensor.", "Tensor.")


class Speller:
    def __init__(self, variable: Callable[[Any], str]) -> None:
        self._variable = variable
        """Names a tensor or a symbolic size."""

    def call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        name = operator_name(function)
        if name.startswith("?."):
            raise Unprintable(f"a call of {name[2:]}")
        named = [f"{k}={self.value(v)}" for k, v in kwargs.items() if not _default(function, k, v)]
        if not name.startswith("Tensor."):
            return f"{name}({', '.join([*map(self.value, args), *named])})"
        method, receiver = name.removeprefix("Tensor."), self.value(args[0])
        if method in ("__getitem__", "__setitem__"):
            assigned = f" = {self.value(args[2])}" if args[2:] else ""
            return f"{receiver}[{self._index(args[1])}]{assigned}"
        rest = [*map(self.value, args[1:]), *named]
        if method.endswith((".__get__", ".__set__")):
            return " = ".join([f"{receiver}.{method.partition('.')[0]}", *rest])
        if method in _CASTS:
            return f"{method.strip('_')}({receiver})"
        word = method[2:-2] if method.startswith("__") else method
        if len(args) == 2 and not named:
            operand = rest[0] if rest[0].replace(".", "").isalnum() else f"({rest[0]})"
            operand = rest[0] if rest[0].replace(".", "").isidentifier() else operand
            if word in _INFIX:
                return f"{receiver} {_INFIX[word]} {operand}"
            if method.startswith("__r") and word[1:] in _INFIX:
                return f"{operand} {_INFIX[word[1:]]} {receiver}"
        return f"{receiver}.{method}({', '.join(rest)})"

    def value(self, value: Any) -> str:
        if isinstance(value, (torch.Tensor, *_SYMBOLIC)):
            return self._variable(value)
        if isinstance(value, np.generic):
            return self.value(value.item())
        if isinstance(value, int | float | complex):
            return literals.number(value)
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.value, value))
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if isinstance(value, slice):
            return f"slice{self.value((value.start, value.stop, value.step))}"
        if isinstance(value, torch.device):
            return repr(str(value))
        if value is None or isinstance(
            value, str | torch.dtype | torch.layout | torch.memory_format
        ):
            return repr(value)
        if value is ...:
            return "..."
        raise Unprintable(f"an argument of type {type(value).__name__}")

    def _index(self, index: Any) -> str:
        if isinstance(index, tuple) and index:
            return ", ".join(map(self._item, index)) + "," * (len(index) == 1)
        return self._item(index)

    def _item(self, item: Any) -> str:
        if not isinstance(item, slice):
            return self.value(item)
        parts = ["" if p is None else self.value(p) for p in (item.start, item.stop, item.step)]
        return ":".join(parts if parts[2] else parts[:2])


def _default(function: Any, name: str, value: Any) -> bool:
    """Functions written in Python pass on every keyword, given or not."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        default = inspect.signature(function).parameters[name].default
        return type(default) is type(value) and bool(default == value)
    return False
