"""What stands in for a private function of PyTorch, such that a fault in it is seen as ours."""

import inspect
from collections.abc import Callable
from typing import Any

from e2e.errors import HarnessError


def as_ours(name: str, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Without this, a call with new arguments would raise in PyTorch's file, as a refusal does."""

    def checked(*args: Any, **kwargs: Any) -> Any:
        try:
            return replacement(*args, **kwargs)
        except Exception as error:
            message = f"our replacement for PyTorch's {name} does not fit this version: {error!r}"
            raise HarnessError(message) from error

    return checked


def takes(function: object, count: int) -> bool:
    """Whether it is a function of just so many parameters."""
    return callable(function) and len(inspect.signature(function).parameters) == count
