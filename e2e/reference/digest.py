"""What tells one program from another, beyond the files of its code."""

import hashlib
import os
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from e2e.reference.values import plain, resolved
from e2e.torch_internals.functions import FunctionMode


class Operations(FunctionMode):
    """A digest of every operation that eager runs, and of every value that goes into one.

    So a constant counts wherever it came from: a data file, a variable of the environment.
    """

    def __init__(self, tell: Callable[[str, Sequence[Any]], None], wanted: bool) -> None:
        """`tell` gets each function's name and arguments, even if no digest is `wanted`."""
        super().__init__()
        self._tell, self._wanted = tell, wanted
        self.names: set[str] = set()
        self._hash = hashlib.sha256()
        self._tensors: dict[int, tuple[weakref.ref[Tensor], int]] = {}
        self._count = 0

    def digest(self) -> str:
        return self._hash.hexdigest() if self._wanted else os.urandom(32).hex()

    def add(self, value: Any) -> None:
        if not self._wanted:
            return
        if value is None or type(value) in (str, int, bool):  # Most are, so they come first.
            self._text(repr(value))
        elif isinstance(value, Tensor):
            self._add_tensor(value)
        elif isinstance(value, list | tuple):
            self._text(f"[{len(value)}")
            for item in value:
                self.add(item)
        elif isinstance(value, Mapping):
            self.add(list(value.items()))
        elif isinstance(value, slice):
            self.add(["slice", value.start, value.stop, value.step])
        elif isinstance(value, np.ndarray):
            self._text(f"{value.dtype}{value.shape}")
            self._hash.update(value.tobytes())
        else:
            self._text(re.sub(r" at 0x[0-9a-f]+", "", repr(value)))

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        self.names.add(name)
        self._tell(name, args)
        self.add([getattr(func, "__module__", ""), name, args, kwargs])
        result = func(*args, **kwargs)
        for leaf in result if isinstance(result, list | tuple) else [result]:
            if self._wanted and isinstance(leaf, Tensor):
                self._number(leaf)
        return result

    def _add_tensor(self, tensor: Tensor) -> None:
        known = self._tensors.get(id(tensor))
        if known and known[0]() is tensor:
            self._text(f"#{known[1]}")
            return
        self._number(tensor)
        self._text(f"{tensor.dtype}{tensor.layout}{tensor.requires_grad}")
        try:
            values = resolved(plain(tensor))
            self._text(f"{values.shape}{values.stride()}")
            flat = values.contiguous().as_strided([values.numel()], [1])
            self._hash.update(flat.view(torch.uint8).numpy().data)
        except (RuntimeError, TypeError):  # It has no values to read, as inside `vmap`.
            self._hash.update(os.urandom(16))

    def _number(self, tensor: Tensor) -> None:
        self._count += 1
        self._tensors[id(tensor)] = weakref.ref(tensor), self._count

    def _text(self, text: str) -> None:
        self._hash.update(text.encode(errors="backslashreplace") + b"\0")
