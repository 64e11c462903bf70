"""Finding a module's state, wherever in it the values are kept."""

import contextlib
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from e2e.authoring.training import Loop, TrainingStep
from e2e.reference.values import Number
from e2e.torch_internals import eager

_MODULE_INTERNALS = frozenset(vars(nn.Module()))
_OPAQUE = (nn.Module, Loop, type, types.ModuleType, types.FunctionType, types.MethodType)


@dataclass(frozen=True)
class _Field:
    """A step of a path that is an attribute, not a key."""

    name: str


@dataclass(frozen=True)
class Slot:
    """A place that holds a tensor or a number: an attribute of a module, or something inside one.

    The path is followed anew on each use, since export replaces containers with copies.
    """

    owner: nn.Module
    attribute: str
    path: tuple[Any, ...] = ()

    @property
    def registered(self) -> bool:
        """Whether PyTorch knows it as a parameter or a buffer."""
        return self._table() is not vars(self.owner)

    def get(self) -> Any:
        value = self._table()[self.attribute]
        for step in self.path:
            value = _step(value, step)
        return value

    def set(self, value: Any) -> None:
        table = self._table()
        table[self.attribute] = _put(table[self.attribute], self.path, value)

    def _table(self) -> dict[str, Any]:
        known = (table for table in eager.tables(self.owner) if self.attribute in table)
        return next(known, vars(self.owner))


def find_slots(root: nn.Module) -> dict[str, Slot]:
    """Every tensor and number in the module. One that is shared has a slot under each name."""
    slots = {}
    for prefix, module in root.named_modules(remove_duplicate=False):
        parameters, buffers = eager.tables(module)
        seen = {id(tensor) for tensor in parameters.values()}
        for attribute, value in {**parameters, **buffers, **vars(module)}.items():
            if attribute in _MODULE_INTERNALS:
                continue
            name = f"{prefix}.{attribute}" if prefix else attribute
            for suffix, path, leaf in _leaves(value, frozenset()):
                # A list of the module's own parameters, as RNNs keep, is no further state.
                if not (path and id(leaf) in seen):
                    slots[name + suffix] = Slot(module, attribute, path)
    return slots


def read_state(root: nn.Module) -> dict[str, Any]:
    """The live value of every slot, and for a training step what its optimizer keeps."""
    state = {name: slot.get() for name, slot in find_slots(root).items()}
    if isinstance(root, TrainingStep):
        for name, parameter in root.model.named_parameters():
            if parameter.grad is not None and root.loop.accumulate > 1:
                state[gradient_name(name)] = parameter.grad
            for key, value in root.loop.optimizer.state.get(parameter, {}).items():
                if isinstance(value, Tensor | Number):
                    state[optimizer_name(name, key)] = value
    return state


def gradient_name(parameter: str) -> str:
    return f"model.{parameter}.grad"


def optimizer_name(parameter: str, key: str) -> str:
    return f"optimizer.{parameter}.{key}"


@contextlib.contextmanager
def swapped(slots: Iterable[Slot], values: Iterable[Any]) -> Iterator[None]:
    """Put `values` in the slots for a while."""
    saved = [(slot, slot.get(), value) for slot, value in zip(slots, values, strict=True)]
    try:
        for slot, _, value in saved:
            slot.set(value)
        yield
    finally:
        for slot, original, _ in saved:
            slot.set(original)


def _leaves(value: Any, parents: frozenset[int]) -> Iterator[tuple[str, tuple[Any, ...], Any]]:
    if isinstance(value, Tensor | Number):
        yield "", (), value
    elif id(value) not in parents:
        for label, step in _steps(value):
            for suffix, path, leaf in _leaves(_step(value, step), parents | {id(value)}):
                yield label + suffix, (step, *path), leaf


def _steps(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        # The text of any other key, such as a parameter, would not be a stable name.
        return [
            (f"[{key!r}]" if isinstance(key, str | int) else f"[#{index}]", key)
            for index, key in enumerate(value)
        ]
    if isinstance(value, list | tuple | deque) and not isinstance(value, torch.Size):
        return [(f"[{index}]", index) for index in range(len(value))]
    if isinstance(value, _OPAQUE) or type(value).__module__.startswith(("torch._", "logging")):
        return []
    return [(f".{name}", _Field(name)) for name in getattr(value, "__dict__", ())]


def _step(value: Any, step: Any) -> Any:
    return vars(value)[step.name] if isinstance(step, _Field) else value[step]


def _put(holder: Any, path: tuple[Any, ...], value: Any) -> Any:
    if not path:
        return value
    step = path[0]
    item = _put(_step(holder, step), path[1:], value)
    if isinstance(holder, tuple):
        items = [*holder[:step], item, *holder[step + 1 :]]
        return type(holder)(*items) if hasattr(holder, "_fields") else tuple(items)
    if isinstance(step, _Field):
        vars(holder)[step.name] = item
    else:
        holder[step] = item
    return holder
