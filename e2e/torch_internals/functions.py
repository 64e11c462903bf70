"""A mode that sees each of PyTorch's functions as it is called, and nothing of its inside."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.overrides import TorchFunctionMode

Handler = Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]
"""Makes a call, given the function, its arguments and its keywords."""


class FunctionMode(TorchFunctionMode):
    """Give it a handler, or override `run`."""

    def __init__(self, handle: Handler | None = None) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self.run if self._handle is None else self._handle)(func, args, kwargs or {})

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        raise NotImplementedError
