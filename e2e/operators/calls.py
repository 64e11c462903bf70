"""One call of an operator as data, and as the line of text that it is stored and named by."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

DTYPES = {
    **{"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16},
    **{"i64": torch.int64, "i32": torch.int32, "i16": torch.int16, "i8": torch.int8},
    **{"u8": torch.uint8, "bool": torch.bool, "c64": torch.complex64},
}
LABELS = {dtype: label for label, dtype in DTYPES.items()}


@dataclass(frozen=True)
class Operand:
    """A tensor, written as in `f32[2,3]` or `i64[2](given=(1, 0))`."""

    dtype: str
    shape: tuple[int, ...] = ()
    within: tuple[float, float] | None = None
    """The range of its values, if the operator has a domain."""
    given: tuple[float, ...] | None = None
    """Values that must not vary, as those of an index. They are repeated to fill it."""
    form: str = ""
    """How the program makes it, if it is not simply passed: see `programs.FORMS`."""

    def __getitem__(self, shape: int | tuple[int, ...]) -> "Operand":
        return replace(self, shape=shape if isinstance(shape, tuple) else (shape,))

    def __call__(self, **fields: Any) -> "Operand":
        return replace(self, **fields)

    def __repr__(self) -> str:
        fields = {"within": self.within, "given": self.given, "form": self.form or None}
        more = ", ".join(f"{name}={value!r}" for name, value in fields.items() if value is not None)
        shape = f"[{','.join(map(str, self.shape))}]" if self.shape else ""
        return f"{self.dtype}{shape}{f'({more})' if more else ''}"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Call:
    function: str
    """With its overload, as in `aten.add.Tensor`."""
    arguments: Mapping[str, Any]
    """By their names in the schema."""
    backward: str = ""
    """If any, what is tested is the call that the backward pass of this one makes to it."""
    values: str = "plain"
    """One of `values.KINDS`."""
    grown: tuple[int, ...] = ()
    """The sizes that are dynamic. A second call has them larger."""

    @classmethod
    def parse(cls, line: str) -> "Call":
        """The reverse of `str`, for our own files alone: it evaluates the line."""
        function, _, rest = line.partition("(")
        arguments, _, fields = rest.partition(" with ")
        names = {**{label: Operand(label) for label in DTYPES}, **CONSTANTS}
        return cls(function, eval(f"dict({arguments}", names), **eval(f"dict({fields})", names))

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        fields = {"backward": self.backward, "values": self.values, "grown": self.grown}
        more = [f"{name}={value!r}" for name, value in fields.items() if value and value != "plain"]
        return f"{self.function}({arguments}){' with ' * bool(more)}{', '.join(more)}"

    @property
    def tested(self) -> str:
        return self.backward or self.function

    @functools.cached_property
    def operands(self) -> list[Operand]:
        return list(_operands_in(list(self.arguments.values())))

    @functools.cached_property
    def data(self) -> list[Operand]:
        """The operands whose values and dtype may vary."""
        return [operand for operand in self.operands if operand.given is None]

    def having(self, /, **arguments: Any) -> "Call":
        return replace(self, arguments={**self.arguments, **arguments})

    def with_operands(self, change: Callable[[Operand], Any]) -> "Call":
        return replace(self, arguments=mapped(self.arguments, Operand, change))

    def with_data(self, change: Callable[[int, Operand], Any]) -> "Call":
        """`change` is also given the position among the data."""
        positions = iter(range(len(self.data)))
        return self.with_operands(lambda o: change(next(positions), o) if o.given is None else o)


CONSTANTS = {"torch": torch, "inf": math.inf, "nan": math.nan}
"""The names in the `repr` of an option."""


def mapped(arguments: Mapping[str, Any], kind: type, change: Callable[[Any], Any]) -> Any:
    """With each value of that kind changed, in lists too."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, kind) else value

    return {name: changed(value) for name, value in arguments.items()}


def _operands_in(value: Any) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _operands_in(item)
