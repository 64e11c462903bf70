"""What became of each variable over a scenario, which decides who keeps it.

A backend keeps the module's state whose layout never changes. The harness carries all other
tensors that change. What it can do neither with is refused.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from e2e.errors import InvalidCase
from e2e.reference.calls import Carried
from e2e.reference.contents import Contents, identity
from e2e.reference.snapshots import Snapshot, same
from e2e.reference.state import find_slots
from e2e.reference.values import storage_of
from e2e.reference.variables import Variable

_MANY_BYTES, _WEIGHT_BYTES = 8 * 2**20, 2**10
"""Once the state that no call writes is this large, each tensor of this size is a weight."""


class History:
    def __init__(self, start: Snapshot, calls: Sequence[tuple[Snapshot, Snapshot]]) -> None:
        """`calls` has the snapshot before and the snapshot after each."""
        self._calls = calls
        self._snapshots = [start, *itertools.chain(*calls)]
        self._changes = [before.changes(after) for before, after in calls]
        self._by_calls = set().union(*self._changes)
        self._between = {
            name
            for earlier, later in zip(self._snapshots[::2], self._snapshots[1::2], strict=False)
            for name in earlier.changes(later)
            if name in earlier.copies
        }
        variables = {variable: None for m in self._snapshots for variable in m.scene.held}
        self.varying = list(filter(self._varies, variables))
        """The variables that each entry must be given as its call found them."""
        self._loose = {name for v in self.varying for held in self._held(v) for name in held.paths}
        self._carried = set(filter(self._moves, self._loose))
        self._slots = [name for name in find_slots(start.scene) if name not in self._loose]
        scenes = {name for snapshot in self._snapshots for name in snapshot.scene.values()}
        self._training = {name for m in self._snapshots for name in m.copies if name not in scenes}
        self.written = frozenset(self._by_calls & {*self._slots, *self._training})
        self.kept = [
            n for n in self._slots if isinstance(start.copies[n], Tensor) or n in self.written
        ]
        constant = {name: start.copies[name] for name in self.kept if name not in self.written}
        self.weights = _weights(constant)
        self._scenes: dict[Hashable, int] = {}

    def check(self) -> None:
        if outside := self._between & {*self.kept, *self._training}:
            raise InvalidCase(
                f"the scenario changed `{min(outside)}` outside a call; "
                "do that in the factory, or in a method"
            )
        for variable in self.varying:
            for number, (before, after) in enumerate(self._calls):
                old, new = before.scene.of(variable), after.scene.of(variable)
                if old and new and (name := self._cannot_carry(variable, old, new, number)):
                    raise InvalidCase(
                        f"a call changes {variable.role} `{name}`, which compiled code cannot "
                        "keep; make it a tensor in an attribute of the module"
                    )

    def memos(self, depending: set[str]) -> list[Variable]:
        """Variables outside the module that were only filled in, with no `depending` value."""
        return [
            variable
            for variable in self.varying
            if not variable.is_state
            and (added := [c & self._names(variable) for c in self._changes])
            and any(added)
            and sum(map(len, added)) == len(set().union(*added))
            and not set().union(*added) & (depending | self._snapshots[0].copies.keys())
        ]

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        names = {*self.kept, *self._training}
        return {
            name: value
            for name, value in snapshot.copies.items()
            if name in names or (name in self._carried and isinstance(value, Tensor))
        }

    def changes(self, number: int) -> set[str]:
        return self._changes[number] & (self.written | self._loose)

    def carried(self, number: int) -> list[Carried]:
        before, after = self._calls[number]
        earlier = self._calls[number - 1][1].copies if number else {}
        groups: dict[int, list[str]] = {}
        for name, live in before.live.items():
            if name in self._carried and isinstance(live, Tensor):
                groups.setdefault(id(live), []).append(name)
        return [
            Carried(
                names,
                value := before.copies[names[0]],
                next((name for name, copy in earlier.items() if copy is value), None),
                [name for name in names if after.live.get(name) is before.live[name]],
            )
            for names in groups.values()
        ]

    def stored(self, number: int) -> list[str]:
        """The carried state in which the call put a new tensor or number."""
        before, after = self._calls[number]
        return [
            name
            for name, live in after.live.items()
            if name in self._loose and name in self._changes[number]
            if before.live.get(name) is not live
        ]

    def scene(self, number: int) -> int:
        forms = [held and built_in(held) for _, held in self.found_by(number)]
        return self._scenes.setdefault(tuple(forms), len(self._scenes))

    def found_by(self, number: int) -> list[tuple[Variable, Contents | None]]:
        return [(variable, self._calls[number][0].scene.of(variable)) for variable in self.varying]

    def _held(self, variable: Variable) -> Iterator[Contents]:
        return filter(None, (snapshot.scene.of(variable) for snapshot in self._snapshots))

    def _names(self, variable: Variable) -> set[str]:
        return {name for held in self._held(variable) for name in held.paths}

    def _varies(self, variable: Variable) -> bool:
        first, *rest = self._held(variable)
        if any(held is not first and held.form != first.form for held in rest):
            return True
        if not variable.is_state:
            return any(map(self._moves, first.paths))
        if any(self._outgrows(name, nested=len(path) > 1) for name, path in first.paths.items()):
            return True
        # A number that only the scenario changes is a setting.
        settings = (self._between - self._by_calls) & first.paths.keys()
        return bool(settings) and not any(isinstance(first.leaves[n], Tensor) for n in settings)

    def _outgrows(self, name: str, nested: bool) -> bool:
        """Whether a buffer that stood in for it could not hold all of its values."""
        values = [snapshot.copies[name] for snapshot in self._snapshots if name in snapshot.copies]
        tensors = [value for value in values if isinstance(value, Tensor)]
        if len(tensors) < len(values):
            return any(tensor.dim() for tensor in tensors)
        return nested and len({(tensor.shape, tensor.dtype) for tensor in tensors}) > 1

    def _moves(self, name: str) -> bool:
        first, *rest = [
            snapshot.copies[name] for snapshot in self._snapshots if name in snapshot.copies
        ]
        return name in self._by_calls or not all(same(first, value) for value in rest)

    def _cannot_carry(
        self, variable: Variable, old: Contents, new: Contents, number: int
    ) -> str | None:
        for name in old.paths.keys() & self._changes[number]:
            if isinstance(old.leaves[name], Tensor):
                in_tuple = isinstance(variable.get(), tuple) and len(old.paths[name]) == 2
                if variable.set is None and (in_tuple or name == variable.name):
                    return name
            elif not variable.is_state and not isinstance(old.leaves[name], bool):
                return name
        return changed_array(old, new)


def _weights(constant: Mapping[str, Tensor]) -> frozenset[str]:
    dense = {
        name: tensor
        for name, tensor in constant.items()
        if type(tensor) is Tensor and storage_of(tensor) and not tensor.is_quantized
    }
    if sum({id(tensor): tensor.nbytes for tensor in dense.values()}.values()) <= _MANY_BYTES:
        return frozenset()
    return frozenset(name for name, tensor in dense.items() if tensor.nbytes >= _WEIGHT_BYTES)


def changed_array(old: Contents, new: Contents) -> str | None:
    """The name of a NumPy value that is not what it was."""
    forms = set(old.form)
    return next(
        (
            name
            for name, leaf in new.leaves.items()
            if isinstance(leaf, np.ndarray | np.generic)
            and name not in new.paths
            and old.leaves.get(name) is not None
            and not any(form in forms for form in new.form if form[0] == name)
        ),
        None,
    )


def new_array(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """The name of a NumPy value where there was none."""
    arrays = (name for name, leaf in new.items() if isinstance(leaf, np.ndarray))
    return next((name for name in arrays if old.get(name) is not new[name]), None)


def built_in(held: Contents) -> Hashable:
    """All of some contents that compiled code has built in: everything but the tensors."""
    numbers = [v for v in map(held.leaves.get, held.paths) if not isinstance(v, Tensor | None)]
    return (*held.form, *map(identity, numbers))
