"""The variables and their values at one moment, and the way back to it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from e2e.authoring.training import TrainingStep
from e2e.reference.contents import Contents
from e2e.reference.values import alike, identical, snapshot
from e2e.reference.variables import Scene, Variable
from e2e.torch_internals import eager


class Copies:
    """Gives the same copy of a tensor until it is written, so that `is` tells what has changed."""

    def __init__(self, later: Callable[[Tensor], Tensor] = snapshot) -> None:
        """`later` makes all copies but the first set, which is compared with again and again."""
        self.hurried = False
        """If set, a write that PyTorch does not count, as to `.data`, is sought by sampling."""
        self._known: dict[int, tuple[Tensor, int, Tensor]] = {}
        self._later = later

    def of(self, values: Mapping[str, Any]) -> dict[str, Any]:
        earlier, self._known = self._known, {}
        copy = self._later if earlier else snapshot
        compare = alike if self.hurried else identical
        for live in values.values():
            if isinstance(live, Tensor) and id(live) not in self._known:
                count = eager.write_count(live)
                known = earlier.get(id(live))
                with eager.unwatched():
                    same = known and known[1] == count and compare(live, known[2])
                self._known[id(live)] = known if known and same else (live, count, copy(live))
        return {k: self._known[id(v)][2] if isinstance(v, Tensor) else v for k, v in values.items()}

    def missed_a_write(self) -> bool:
        return self.hurried and any(
            count == eager.write_count(live) and not identical(live, copy)
            for live, count, copy in self._known.values()
        )


@dataclass(frozen=True)
class Snapshot:
    scene: Scene
    live: Mapping[str, Any]
    copies: Mapping[str, Any]

    def changes(self, later: "Snapshot") -> set[str]:
        """The values that `later` has, and that are new or no longer the same."""
        return {k for k, v in later.copies.items() if not same(self.copies.get(k), v)}


def same(left: Any, right: Any) -> bool:
    """For values out of `Copies`, and for numbers."""
    return left is right or (not isinstance(left, Tensor) and identical(left, right))


class Rewind:
    """Puts each variable back as it was when first seen, so that a case can be run again."""

    def __init__(self) -> None:
        self._first: dict[Variable, tuple[Contents, Mapping[str, Any]]] = {}
        self._scenes: list[Scene] = []
        self._undo: list[Callable[[], object]] = []

    def note(self, now: Snapshot) -> None:
        for variable, held in now.scene.held.items():
            if variable not in self._first:
                absent = next(filter(None, (scene.of(variable) for scene in self._scenes)), None)
                self._first[variable] = absent or held, now.copies
        self._scenes.append(now.scene)

    def note_module(self, root: nn.Module) -> None:
        """Also what is not in any variable: modes, gradients and the training loop."""
        self._undo += [
            functools.partial(setattr, m, "training", m.training) for m in root.modules()
        ]
        self._undo.append(root.zero_grad)
        if isinstance(root, TrainingStep):
            loop = Contents([("loop", root.loop)])
            copies = Copies().of(ordinary(loop.values()))
            self._undo.append(lambda: _restore(loop, copies))

    def variables(self) -> Iterable[Variable]:
        return self._first.keys()

    def run(self, chosen: Iterable[Variable]) -> None:
        for variable in chosen:
            value = _restore(*self._first[variable])
            if variable.set:
                variable.set(value)
        for undo in self._undo:
            undo()


def ordinary(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the parameters that a lazy module has yet to make."""
    return {k: v for k, v in values.items() if not eager.is_lazy(v)}


def _restore(held: Contents, copies: Mapping[str, Any]) -> Any:
    with torch.no_grad():
        for name, live in held.values().items():
            if isinstance(live, Tensor) and name in copies and not identical(live, copies[name]):
                if live.shape == copies[name].shape and live.dtype == copies[name].dtype:
                    live.detach().copy_(copies[name])
                else:
                    live.data = copies[name].clone()
    return held.fill({})[0]
