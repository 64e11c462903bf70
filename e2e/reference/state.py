"""The state that a backend keeps: what the module holds from the start, and the optimizer's."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from e2e.authoring.training import TrainingStep
from e2e.reference.contents import get_at, put_at
from e2e.reference.values import Number
from e2e.reference.variables import Scene
from e2e.torch_internals import eager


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
        return get_at(self._table()[self.attribute], self.path)

    def set(self, value: Any) -> None:
        table = self._table()
        table[self.attribute] = put_at(table[self.attribute], self.path, value)

    def _table(self) -> dict[str, Any]:
        known = (table for table in eager.tables(self.owner) if self.attribute in table)
        return next(known, vars(self.owner))


def find_slots(scene: Scene) -> dict[str, Slot]:
    """Every tensor and number in the module. One that is shared has a slot under each name."""
    slots = {}
    for variable, held in scene.held.items():
        for name, (_, *path) in held.paths.items() if variable.is_state else ():
            # A list of the module's own parameters, as RNNs keep, is no further state.
            own = eager.tables(variable.holder)[0].values() if path else ()
            if not any(held.leaves[name] is parameter for parameter in own):
                slots[name] = Slot(variable.holder, variable.key, tuple(path))
    return slots


def training_state(root: nn.Module) -> dict[str, Any]:
    """What a training step keeps outside its model: the optimizer's state, and summed gradients."""
    state: dict[str, Any] = {}
    if isinstance(root, TrainingStep):
        kept = root.loop.state
        for name, parameter in root.model.named_parameters():
            if parameter.grad is not None and root.loop.accumulate > 1:
                state[gradient_name(name)] = parameter.grad
            for key, value in kept.get(parameter, {}).items():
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
