"""A method being generated. Each step is run as it is added, so shapes and aliases are known."""

import math
import random
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from torch import Tensor

from e2e.reduce.sketch import Data, Step
from e2e.reduce.worker.evaluation import Scope, new_state
from e2e.reference.values import storage_of

Maker = Callable[[], Data]


class Unfit(Exception):
    """A move finds no tensor that it applies to."""


def counting(rng: random.Random, dtype: str, shape: Sequence[int]) -> Data:
    """Small whole numbers: arithmetic on them is exact, and each shows where it came from."""
    start = rng.randrange(-10, 60)
    return Data(dtype, np.arange(start, start + math.prod(shape)).astype(dtype).reshape(shape))


def some_shape(rng: random.Random) -> list[int]:
    return [rng.choice((1, 2, 3, 3, 4, 4, 5, 6)) for _ in range(rng.choice((1, 1, 2, 2, 2, 3)))]


class Draft:
    def __init__(self, rng: random.Random, dtype: str, state: Mapping[str, Data]) -> None:
        self.rng, self.dtype = rng, dtype
        self.steps: list[Step] = []
        self.makers: dict[str, Maker] = {}
        """For each parameter, what makes a new argument."""
        self.pool = list(state)
        """The tensors that moves may use."""
        self.read_only: set[str] = set()
        """Those whose elements share memory, so that a write to them has no defined result."""
        self._scope = Scope(new_state(state), {})

    def __getitem__(self, expression: str) -> Tensor:
        tensor: Tensor = self._scope[expression]
        return tensor

    def argument(self, shape: Sequence[int]) -> str:
        self.pool.append(
            name := self._parameter("x", lambda: counting(self.rng, self.dtype, shape))
        )
        return name

    def indices(self, size: int, count: int, *, distinct: bool) -> str:
        """An argument of indices below `size`."""

        def make() -> Data:
            draw = self.rng.sample if distinct else self.rng.choices
            return Data("int64", np.array(draw(range(size), k=count), dtype="int64"))

        return self._parameter("i", make)

    def do(self, code: str, operator: str) -> None:
        self._scope.run(code)
        self.steps.append(Step(code, operator))

    def let(self, expression: str, operator: str, *, pooled: bool = True) -> str:
        name = f"t{len(self.steps) + 1}"
        self.do(f"{name} = {expression}", operator)
        if any(self.aliased(name, other) for other in self.read_only & set(self.steps[-1].reads)):
            self.read_only.add(name)
        self.pool += [name] * pooled
        return name

    def pick(self, fits: Callable[[Tensor], bool] = lambda _: True, *, write: bool = False) -> str:
        """A tensor, more likely a recent one, so that steps build on each other."""
        names = [n for n in self.pool if fits(self[n]) and not (write and n in self.read_only)]
        if not names:
            raise Unfit
        return self.rng.choices(names, range(2, len(names) + 2))[0]

    def operand(self, shape: Sequence[int], beside: str = "") -> str:
        """A tensor of the shape, which shares no memory with `beside`.

        PyTorch leaves a write undefined if its source overlaps its target.
        """
        shape = tuple(shape)
        names = [
            name
            for name in self.pool
            if self[name].dim() == len(shape) and all(map(int.__ge__, self[name].shape, shape))
        ]
        if not names or self.rng.random() < 0.3:
            return self.argument(shape)
        name = self.rng.choice(names)
        if self[name].shape != shape:
            starts = [
                self.rng.randint(0, a - b) for a, b in zip(self[name].shape, shape, strict=True)
            ]
            spans = [
                ":" if size == whole else f"{start}:{start + size}"
                for start, size, whole in zip(starts, shape, self[name].shape, strict=True)
            ]
            name = self.let(f"{name}[{', '.join(spans)}]", "Tensor.__getitem__")
        if beside and self.aliased(name, beside):
            return self.let(f"{name}.clone()", "Tensor.clone")
        return name

    def aliased(self, one: str, other: str) -> bool:
        return storage_of(self[one]) == storage_of(self[other])

    def _parameter(self, stem: str, make: Maker) -> str:
        name = f"{stem}{len(self.makers) + 1}"
        self.makers[name] = make
        self._scope.bind(name, make())
        return name
