"""One function to compile."""

import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.sizes import Declared


@dataclass(frozen=True, eq=False)
class Entry:
    """One function to compile: a method, for one kind of call, from tensors to tensors."""

    name: str
    function: Callable[..., tuple[Tensor, ...]]
    """Calls the program's module, and so reads and writes its state."""
    examples: tuple[Tensor, ...]
    _dynamic: Sequence[Declared]
    _state: Mapping[str, Any]
    """The state before the entry's first call, for its shapes."""

    @property
    def dynamic_shapes(self) -> tuple[dict[int, Any] | None, ...]:
        """For each example, what `torch.export` takes as its dynamic shape."""
        return tuple(for_export(dims) or None for dims in self._dynamic)


def on_its_own(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """With a code object of its own: Dynamo compiles one only so many times, then gives up."""
    code = function.__code__.replace(co_name=name, co_qualname=name)
    return types.FunctionType(code, function.__globals__, name, closure=function.__closure__)


def for_export(dims: Declared) -> dict[int, Any]:
    return {dim: torch.export.Dim.AUTO if size is None else size for dim, size in dims.items()}
