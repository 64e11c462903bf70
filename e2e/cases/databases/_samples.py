"""Sample arguments from a database: trying them out, and telling their kinds apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.torch_internals import trees

RANDOM = "its results are random"
SPARSE = "it takes or gives sparse tensors, which no backend's calling convention has"
HALF_COMPLEX = "it gives complex32, which NumPy cannot hold"
NO_SAMPLE = "none of its samples runs in this dtype on the CPU"


@dataclass(frozen=True)
class Sample:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def leaves(self) -> list[Any]:
        leaves: list[Any] = trees.flatten((self.args, self.kwargs))[0]
        return leaves

    def tensors(self) -> list[Tensor]:
        """New copies."""
        return [leaf.detach().clone() for leaf in self.leaves if isinstance(leaf, Tensor)]

    def call(self, function: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
        """With `tensors` in place of its own."""
        leaves, structure = trees.flatten((self.args, self.kwargs))
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        args, kwargs = trees.unflatten(leaves, structure)
        return function(*args, **kwargs)

    def copied(self) -> "Sample":
        """A generator may go on to write to a sample's tensors, to make the next one."""
        originals = [leaf for leaf in self.leaves if isinstance(leaf, Tensor)]
        pairs = zip(self.tensors(), originals, strict=True)
        copies = [copy.requires_grad_(original.requires_grad) for copy, original in pairs]
        return Sample(*self.call(lambda *args, **kwargs: (args, kwargs), copies))

    @property
    def empty(self) -> bool:
        return any(isinstance(leaf, Tensor) and not leaf.numel() for leaf in self.leaves)

    @property
    def size(self) -> int:
        """Of the first tensor."""
        return next((leaf.numel() for leaf in self.leaves if isinstance(leaf, Tensor)), 0)

    @property
    def negative(self) -> bool:
        """Whether a dimension, an index or another integer is."""
        return any(
            leaf < 0 if type(leaf) is int else _is_index(leaf) and bool((leaf < 0).any())
            for leaf in self.leaves
        )

    def obstacle(self, function: Callable[..., Any]) -> str | None:
        """Why a call of `function` on it would make no case, if it would not."""
        before = torch.get_rng_state()
        try:
            result = self.call(function, self.tensors())
        except Exception:
            return NO_SAMPLE
        everything = [*self.leaves, *trees.flatten(result)[0]]
        if any(isinstance(t, Tensor) and t.layout is not torch.strided for t in everything):
            return SPARSE
        if any(getattr(leaf, "dtype", None) is torch.complex32 for leaf in everything):
            return HALF_COMPLEX
        return None if torch.get_rng_state().equal(before) else RANDOM

    def gives_values(self, function: Callable[..., Any]) -> bool:
        """Whether its results are not all empty or NaN, which would pass under most faults."""
        results = trees.flatten(self.call(function, self.tensors()))[0]
        return any(not isinstance(result, Tensor) or not result.isnan().all() for result in results)

    def __str__(self) -> str:
        types: list[Any] = [_Type(tensor) for tensor in self.tensors()]
        args, kwargs = self.call(lambda *args, **kwargs: (args, kwargs), types)
        return ", ".join([*map(_text, args), *(f"{k}={_text(v)}" for k, v in kwargs.items())])


def _is_index(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and leaf.dtype is torch.int64 and leaf.layout is torch.strided


def _text(value: Any) -> str:
    return getattr(value, "__name__", None) or repr(value)


class _Type:
    def __init__(self, tensor: Tensor) -> None:
        self._text = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"

    def __repr__(self) -> str:
        return self._text
