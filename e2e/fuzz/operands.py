"""Drawing the operands and options of one call, so that they fit the tensor it is applied to."""

import math
import re
from collections.abc import Sequence

import torch

from e2e.fuzz.draft import Draft, Unfit

_INNERMOST = re.compile(r"\{([^{}]*)\}")
_FIELD = re.compile(r"<([a-z_]+)(\d?)>")
_RANKS = {"vector": 1, "matrix": 2, "sequence": 3, "image": 4, "volume": 5}


def filled(draft: Draft, x: str, call: str) -> str:
    """The text of an `Operator`'s call on `x`. Steps that make its operands go to the draft."""

    def choose(found: re.Match[str]) -> str:
        return draft.rng.choice(found[1].split("|")) if "|" in found[1] else f"<{found[1]}>"

    while _INNERMOST.search(call):
        call = _INNERMOST.sub(choose, call)
    operands = _Operands(draft, x)
    if shaped := next((name for name in _RANKS if f"<{name}>" in call), None):
        operands.reshape(_RANKS[shaped])
        call = call.replace(f"<{shaped}>", "<x>")
    return _FIELD.sub(lambda found: str(operands.get(found[1], found[2])), call)


class _Operands:
    """A method for each `{name}`. It is drawn once for a call; `{name2}` is a second draw."""

    def __init__(self, draft: Draft, x: str) -> None:
        self._draft, self._rng, self._x = draft, draft.rng, x
        self._dtype = draft.dtype_of(x)
        self._drawn: dict[tuple[str, str], object] = {}

    def get(self, name: str, suffix: str = "") -> object:
        if (name, suffix) not in self._drawn:
            self._drawn[name, suffix] = getattr(self, name)()
        return self._drawn[name, suffix]

    def reshape(self, rank: int) -> None:
        while (own := len(self._shape)) < rank:
            self._x = self._draft.let(f"{self._x}.unsqueeze({self._rng.randint(0, min(own, 1))})")
        if own > rank:
            self._x = self._draft.let(f"{self._x}.flatten(0, {own - rank})")

    # The tensor itself, brought into an operator's domain.

    def x(self) -> str:
        return self._x

    def positive(self) -> str:
        return self._positive(self._x)

    def small(self) -> str:
        if self._draft[self._x].abs().max() < 0.95:
            return self._x
        limit = 0.875 if "float" in self._dtype else 1
        return self._draft.let(f"{self._x}.clamp(-{limit}, {limit})")

    def transposed(self) -> str:
        return self._draft.let(f"{self.same()}.transpose(-1, -2)")

    # Other tensors, which are more often ones that the program already has.

    def left(self) -> str:
        return self._pair()[0]

    def right(self) -> str:
        return self._pair()[1]

    def other(self) -> str:
        """One that broadcasts with the tensor, as it is or along another axis."""
        draft, shape = self._draft, self._shape
        options = [
            (name, axis)
            for name in draft.pool
            if draft.dtype_of(name) == self._dtype or self._rng.random() < 0.1
            for axis in (None, -1, -2)
            if _broadcasts(shape, list(draft[name].shape), axis)
        ]
        if options and self._rng.random() < 0.75:
            name, axis = self._rng.choice(options)
            return name if axis is None else draft.let(f"{name}.unsqueeze({axis})")
        kept = [size if self._rng.random() < 0.7 else 1 for size in shape]
        return draft.argument(kept[self._rng.random() < 0.3 :], self._dtype)

    def divisor(self) -> str:
        return self._positive(self.other())

    def mask(self) -> str:
        other = self.other()
        if self._draft[other].dtype is torch.bool:
            return other
        return self._draft.let(f"{other} > {self._rng.choice((0, 1))}")

    def same(self) -> str:
        return self._tensor(self._shape)

    def value(self) -> str:
        return self._draft.operand(self._shape)

    def single(self) -> str:
        return self._tensor([1])

    def last(self) -> str:
        return self._tensor(self._shape[-1:])

    def channels(self) -> str:
        return self._tensor(self._shape[1:2] or [1])

    def variance(self) -> str:
        return self._positive(self.channels())

    def factor(self) -> str:
        return self._tensor([self._shape[-1], self._number("outputs")])

    def weight(self) -> str:
        return self._tensor([self._number("outputs"), self._shape[-1]])

    def bias(self) -> str:
        return self._tensor([self._number("outputs")])

    def kernel(self) -> str:
        groups = self._number("groups")
        self._drawn["outputs", ""] = outputs = groups * self._rng.choice((1, 2, 3))
        return self._tensor([outputs, self._shape[1] // groups, *self._window()])

    def transposed_kernel(self) -> str:
        return self._tensor([self._shape[1], self._rng.choice((1, 2, 3)), *self._window()])

    def slab(self) -> str:
        return self._tensor(self._along(self._number("count")))

    def longer(self) -> str:
        return self._tensor(self._along(self._draft.size()))

    # Indices.

    def index(self) -> str:
        return self._draft.indices(self._size, [self._number("count")])

    def indices(self) -> str:
        return self._draft.indices(self._size, self._along(self._number("count")))

    def places(self) -> str:
        """Without repeats: which of two writes to one element wins is not defined."""
        shape = self._along(self._number("count"))
        return self._draft.indices(self._size, shape, distinct_along=self._number("dim"))

    def rows(self) -> str:
        return self._draft.indices(self._shape[0], [self._draft.size(), 2])

    def classes(self) -> str:
        return self._draft.indices(self._shape[1], self._shape[:1])

    # Options.

    def dim(self) -> int:
        if not (rank := len(self._shape)):
            raise Unfit
        return self._rng.randrange(rank) - rank * (self._rng.random() < 0.3)

    def dims(self) -> list[int]:
        rank = len(self._shape)
        chosen = self._rng.sample(range(rank), self._rng.randint(1, rank))
        return [dim - rank * (self._rng.random() < 0.2) for dim in chosen]

    def keepdim(self) -> str:
        return self._rng.choice(("", ", keepdim=True"))

    def reduction(self) -> str:
        return self._rng.choice(("", ", reduction='sum'", ", reduction='none'"))

    def eps(self) -> str:
        return self._rng.choice(("", ", eps=0.125"))

    def number(self) -> float:
        fractions = (0.5, -0.25, 1.5, 0.1) if "float" in self._dtype else ()
        return self._rng.choice((0, 1, -1, 2, 3, -2, *fractions))

    def count(self) -> int:
        return self._rng.randint(1, self._size)

    def start(self) -> int:
        return self._rng.randrange(self._size)

    def width(self) -> int:
        return self._shape[-1]

    def outputs(self) -> int:
        return self._draft.size()

    def groups(self) -> int:
        return self._rng.choice([1, *_divisors(self._shape[1])])

    def repeats(self) -> list[int]:
        return [self._rng.choice((1, 1, 2, 3)) for _ in self._shape]

    def shape(self) -> list[int]:
        first = self._rng.choice(_divisors(count := math.prod(self._shape)))
        second = self._rng.choice(_divisors(count // first))
        return self._rng.choice(([-1], [first, -1], [-1, second], [first, second, -1]))

    def dtype(self) -> str:
        return self._draft.dtype

    @property
    def _shape(self) -> list[int]:
        return list(self._draft[self._x].shape)

    @property
    def _size(self) -> int:
        return self._shape[self._number("dim")]

    def _number(self, name: str) -> int:
        return int(str(self.get(name)))

    def _along(self, size: int) -> list[int]:
        shape = self._shape
        shape[self._number("dim")] = size
        return shape

    def _window(self) -> list[int]:
        return [self._rng.choice((1, 2, 3, 3)) for _ in self._shape[2:]]

    def _tensor(self, shape: Sequence[int]) -> str:
        return self._draft.operand(shape, dtype=self._dtype)

    def _positive(self, name: str) -> str:
        if self._draft[name].min() > 0.1:
            return name
        return self._draft.let(f"{self._draft.let(f'{name}.abs()')} + 1")

    def _pair(self) -> tuple[str, str]:
        """Often the tensor itself twice, along two axes: compilers fuse it with both uses."""
        if ("pair", "") not in self._drawn:
            rank, pair = len(self._shape), [self._x, self._x]
            if rank and self._rng.random() < 0.6 / rank**2:
                axes = self._rng.sample(range(rank + 1), 2)
                pair = [self._draft.let(f"{self._x}.unsqueeze({axis})") for axis in axes]
            elif rank > 1 and self._shape[-1] in (1, self._shape[-2]) and self._rng.random() < 0.3:
                pair[1] = self._draft.let(f"{self._x}.transpose(-1, -2)")
            else:
                pair[self._rng.random() < 0.7] = self.other()
            self._drawn["pair", ""] = " ".join(pair)
        left, right = str(self._drawn["pair", ""]).split()
        return left, right


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]


def _broadcasts(shape: list[int], other: list[int], new_axis: int | None) -> bool:
    if new_axis is not None:
        if not -new_axis <= len(other) <= len(shape):
            return False
        other.insert(len(other) + 1 + new_axis, 1)
    return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))
