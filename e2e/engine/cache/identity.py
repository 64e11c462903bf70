"""What tells one program from another, beyond the files of its code."""

import functools
import hashlib
import inspect
import os
import re
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from e2e.engine.cache.store import key_of
from e2e.engine.values import plain, resolved


class Operations(TorchFunctionMode):
    """A digest of every operation that eager runs, and of every value that goes into one.

    So a constant counts wherever it came from: a data file, a variable of the environment.
    """

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()
        self._hash = hashlib.sha256()
        self._tensors: dict[int, tuple[weakref.ref[Tensor], int]] = {}
        self._count = 0

    def digest(self) -> str:
        return self._hash.hexdigest()

    def add(self, value: Any) -> None:
        if isinstance(value, Tensor):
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

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = getattr(func, "__name__", "")
        self.names.add(name)
        self.add([getattr(func, "__module__", ""), name, args, kwargs])
        result = func(*args, **kwargs or {})
        for leaf in result if isinstance(result, list | tuple) else [result]:
            if isinstance(leaf, Tensor):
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


def table_digest(table: Mapping[Any, Callable[..., Any]]) -> tuple[str, bool]:
    """Of a decomposition table, and whether all its rules are PyTorch's own.

    The table belongs to the compiler, but while it only picks among PyTorch's rules, no other
    change to the compiler can change an exported program.
    """
    files: set[str] = set()
    rules = sorted(f"{operator}: {_describe(rule, files)}" for operator, rule in table.items())
    home = Path(torch.__file__).parent
    return key_of(rules), all(Path(file).is_relative_to(home) for file in files)


def _describe(rule: Any, files: set[str]) -> str:
    """Adds the files that define the rule to `files`."""
    if isinstance(rule, functools.partial):
        parts = [rule.func, *rule.args, *rule.keywords, *rule.keywords.values()]
        return str([_describe(part, files) for part in parts])
    if code := getattr(rule, "__code__", None):
        files.add(code.co_filename)
        inner = _describe(getattr(rule, "__wrapped__", None), files)
        return f"{rule.__module__}.{code.co_name}:{code.co_firstlineno}({inner})"
    if callable(rule):
        files.add(getattr(inspect.getmodule(type(rule)), "__file__", ""))
    return str(rule)
