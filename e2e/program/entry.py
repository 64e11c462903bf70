"""One function to compile."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Entry:
    """One function to compile: a method, for one kind of call, from tensors to tensors."""

    name: str
    function: Callable[..., tuple[Tensor, ...]]
    """Calls the program's module, and so reads and writes its state."""
    examples: tuple[Tensor, ...]
    _dynamic: Sequence[Sequence[int]]
    _state: Mapping[str, Any]
    """The state before the entry's first call, for its shapes."""

    @property
    def dynamic_shapes(self) -> tuple[dict[int, Any] | None, ...]:
        """For each example, what `torch.export` takes as its dynamic shape."""
        return tuple(
            dict.fromkeys(dims, torch.export.Dim.AUTO) if dims else None for dims in self._dynamic
        )
