"""A method being generated. Each step is run as it is added, so shapes and aliases are known."""

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from e2e.fuzz.features import operator_of
from e2e.reference.values import storage_of
from e2e.sketch.records import Data, Step
from e2e.sketch.worker.evaluation import Scope, new_state
from e2e.sketch.worker.tensors import dtype_name, to_data

Maker = Callable[[Mapping[int, int]], Data]
"""Makes a new argument, with some of its sizes changed to others."""

_SMALL = (1, 2, 2, 3, 3, 4, 4, 5, 6)
_AROUND_TILES = (7, 8, 9, 15, 16, 17, 31, 32, 33, 65, 130)
_MOST_ELEMENTS, _MOST_DIMENSIONS = 20_000, 5
# Up to here, the comparison's relative tolerance cannot hide an error of one.
_LARGEST = 5000


class Unfit(Exception):
    """A move finds no tensor that it applies to, or its result is no good to go on with."""


class Sizes:
    """The few sizes of one program, so that its tensors often fit each other."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._own = [*rng.sample(_SMALL, 2), rng.choice(rng.choice((_SMALL, _AROUND_TILES)))]

    def one(self) -> int:
        return self._rng.choice(self._own)

    def shape(self) -> list[int]:
        shape = [self.one() for _ in range(self._rng.choice((1, 2, 2, 2, 2, 3, 3, 4)))]
        return shape if math.prod(shape) < _MOST_ELEMENTS // 4 else self.shape()


def some_values(rng: random.Random, dtype: str, shape: Sequence[int]) -> Data:
    """Eighths or whole numbers of both signs: their sums and products are exact."""
    values = torch.tensor(np.random.default_rng(rng.getrandbits(32)).integers(-20, 21, shape))
    if dtype == "bool":
        return to_data(values > 0)
    return to_data((values / 8 if "float" in dtype else values).to(getattr(torch, dtype)))


def is_tame(tensor: Tensor) -> bool:
    """Of a modest size, with values that are finite and modest too."""
    small = 0 < tensor.numel() <= _MOST_ELEMENTS and tensor.dim() <= _MOST_DIMENSIONS
    return small and bool(tensor.double().abs().max() < _LARGEST)


class Draft:
    def __init__(
        self, rng: random.Random, dtype: str, sizes: Sizes, state: Mapping[str, Data]
    ) -> None:
        self.rng, self.dtype, self.size = rng, dtype, sizes.one
        self.steps: list[Step] = []
        self.makers: dict[str, Maker] = {}
        """For each parameter, what makes a new argument."""
        self.pool = list(state)
        """The tensors that moves may use."""
        self.read_only: set[str] = set()
        """Those to which, or beside which, a write has no defined result."""
        self._scope = Scope(new_state(state), {})

    def __getitem__(self, expression: str) -> Tensor:
        tensor: Tensor = self._scope[expression]
        return tensor

    def dtype_of(self, name: str) -> str:
        return dtype_name(self[name].dtype)

    @contextlib.contextmanager
    def trying(self) -> Iterator[None]:
        """If the block proves unfit, or PyTorch refuses it, its steps are taken back."""
        steps, pool, read_only = list(self.steps), list(self.pool), set(self.read_only)
        try:
            yield
        except (Unfit, RuntimeError, ValueError, IndexError):
            self.steps, self.pool, self.read_only = steps, pool, read_only

    def argument(self, shape: Sequence[int], dtype: str = "") -> str:
        def make(change: Mapping[int, int]) -> Data:
            return some_values(self.rng, dtype or self.dtype, [change.get(n, n) for n in shape])

        self.pool.append(name := self._parameter("x", make))
        return name

    def indices(self, size: int, shape: Sequence[int], distinct_along: int | None = None) -> str:
        """An argument of indices below `size`."""

        def make(_: Mapping[int, int]) -> Data:
            draws = np.random.default_rng(self.rng.getrandbits(32))
            if distinct_along is None:
                return Data("int64", draws.integers(0, size, shape))
            whole = list(shape)
            whole[distinct_along] = size
            order = draws.random(whole).argsort(distinct_along)
            return Data("int64", order.take(range(shape[distinct_along]), distinct_along))

        return self._parameter("i", make)

    def fixed(self, data: Data) -> str:
        """An argument that has these values in every call."""
        return self._parameter("i", lambda _: data)

    def do(self, code: str) -> None:
        self._scope.run(code)
        self.steps.append(step := Step(code, operator_of(code)))
        if not all(is_tame(self[name]) for name in (*step.binds, *step.reads)):
            raise Unfit

    def let(self, expression: str, *, pooled: bool = True) -> str:
        name = f"t{len(self.steps) + 1}"
        self.do(f"{name} = {expression}")
        if any(self.aliased(name, other) for other in self.read_only & set(self.steps[-1].reads)):
            self.read_only.add(name)
        self.pool += [name] * pooled
        return name

    def pick(self, fits: Callable[[Tensor], bool] = lambda _: True, *, write: bool = False) -> str:
        """A tensor, more likely a recent one, so that steps build on each other."""
        names = [n for n in self.pool if fits(self[n]) and not (write and not self._writable(n))]
        if not names:
            raise Unfit
        return self.rng.choices(names, [1.6**age for age in range(len(names))])[0]

    def operand(self, shape: Sequence[int], beside: str = "", dtype: str = "") -> str:
        """A tensor of the shape, which has the dtype of `beside` and shares no memory with it.

        PyTorch leaves a write undefined if its source overlaps its target.
        """
        shape, dtype = tuple(shape), self.dtype_of(beside) if beside else dtype or self.dtype
        names = [
            name
            for name in self.pool
            if self[name].dim() == len(shape) and all(map(int.__ge__, self[name].shape, shape))
            if self.dtype_of(name) == dtype
        ]
        if not names or self.rng.random() < 0.3:
            return self.argument(shape, dtype)
        name = self.rng.choice(names)
        if self[name].shape != shape:
            starts = [
                self.rng.randint(0, a - b) for a, b in zip(self[name].shape, shape, strict=True)
            ]
            spans = [
                ":" if size == whole else f"{start}:{start + size}"
                for start, size, whole in zip(starts, shape, self[name].shape, strict=True)
            ]
            name = self.let(f"{name}[{', '.join(spans)}]")
        if beside and self.aliased(name, beside):
            return self.let(f"{name}.clone()")
        return name

    def aliased(self, one: str, other: str) -> bool:
        return storage_of(self[one]) == storage_of(self[other])

    def _writable(self, name: str) -> bool:
        shared = any(self.aliased(name, other) for other in self.read_only)
        return not shared and self[name].dtype is not torch.bool

    def _parameter(self, stem: str, make: Maker) -> str:
        name = f"{stem}{len(self.makers) + 1}"
        self.makers[name] = make
        self._scope.bind(name, make({}))
        return name
