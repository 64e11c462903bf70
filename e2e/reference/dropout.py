"""Gives eager and compiled code the same dropout masks; their random streams differ."""

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e.torch_internals.checkpoints import recomputing_within
from e2e.torch_internals.functions import FunctionMode

_DROPOUTS = (F.dropout, F.dropout1d, F.dropout2d, F.dropout3d)


class Masks(FunctionMode):
    """Makes each dropout a product with a mask: one of `given`, or else a newly drawn one.

    A mask holds 0 and 1 / (1 - p), as PyTorch's own dropout draws it.
    """

    def __init__(
        self,
        given: Sequence[Tensor] | None = None,
        drawing: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext,
    ) -> None:
        super().__init__()
        self._drawing = drawing
        self.drawn: list[Tensor] = []
        self._given, self._used = given, 0
        self._patches = contextlib.ExitStack()

    def __enter__(self) -> "Masks":
        self._patches.enter_context(recomputing_within(self._from_here))
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        self._patches.close()

    def _from_here(self) -> Callable[[], "Masks"]:
        """A checkpointed part must get the same masks when it is run again."""
        start = self._used
        return lambda: Masks((self.drawn if self._given is None else self._given)[start:])

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not any(func is dropout for dropout in _DROPOUTS):
            return func(*args, **kwargs)
        bound = inspect.signature(func).bind(*args, **kwargs)
        bound.apply_defaults()
        x, p, training, inplace = bound.args
        if not training or p in (0, 1):
            return func(*bound.args)
        if self._given is None:
            with self._drawing():
                mask = func(torch.ones(x.shape, dtype=x.dtype), p, True)
            self.drawn.append(mask)
        else:
            mask = self._given[self._used]
        self._used += 1
        return x.mul_(mask) if inplace else x * mask
