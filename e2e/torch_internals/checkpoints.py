"""Activation checkpointing, which runs a part of the forward pass again in the backward pass."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from torch.utils import checkpoint

_NOT_REENTRANT = "_checkpoint_without_reentrant_generator"

Around = Callable[[], contextlib.AbstractContextManager[Any]]


@contextlib.contextmanager
def recomputing_within(prepare: Callable[[], Around]) -> Iterator[None]:
    """`prepare` is called as each part starts, and gives what surrounds its later runs."""

    def patched(original: Callable[..., Any], runs_first: bool) -> Callable[..., Any]:
        def start(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            around, first = prepare(), [True] * runs_first

            def part(*inputs: Any, **options: Any) -> Any:
                with contextlib.nullcontext() if first and first.pop() else around():
                    return function(*inputs, **options)

            return original(part, *args, **kwargs)

        return start

    name = next(filter(vars(checkpoint).get, (f"{_NOT_REENTRANT}_impl", _NOT_REENTRANT)))
    reentrant = checkpoint.CheckpointFunction
    with (
        mock.patch.object(checkpoint, name, patched(getattr(checkpoint, name), False)),
        mock.patch.object(reentrant, "apply", patched(reentrant.apply, True)),
    ):
        yield
