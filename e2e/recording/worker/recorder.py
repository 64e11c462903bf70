"""A runtime that runs nothing, and notes what a front asks of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from e2e.backend.pipeline import IR, Call, Runtime

_MARK = 0x5EED_0F_A_C0DE_0DD5
"""A result stands in as this number, that of its call and its position. Copies keep that."""

Source = tuple[int, int]
"""A call, and a position among its results and then its arguments."""


@dataclass
class Recorder(Runtime):
    compiler: Runtime | None = None
    irs: list[IR] = field(default_factory=list)
    compiled: list[Any] = field(default_factory=list)
    calls: list[tuple[int, str, Sequence[Any]]] = field(default_factory=list)
    """The number of the IR, the function and the arguments of each."""
    _memory: dict[int, Source] = field(default_factory=dict)

    def compile(self, ir: IR) -> int:
        self.compiled.append(self.compiler and self.compiler.compile(ir))
        self.irs.append(ir)
        return len(self.irs) - 1

    def load(self, compiled: int, weights: Mapping[str, Any] | None = None) -> Call:
        def call(name: str, arrays: list[Any]) -> tuple[list[Any], list[Any]]:
            number, count = len(self.calls), self.irs[compiled].functions[name]
            self.calls.append((compiled, name, [_marked(array) or array for array in arrays]))
            for position, array in enumerate(arrays, count):
                self._memory[array.ctypes.data] = number, position
            return [np.array([_MARK, number, position]) for position in range(count)], arrays

        return call

    def source(self, value: Any) -> Source | None:
        """Of a value that a front has given. None if it made that up itself."""
        if not isinstance(value, torch.Tensor) or value.layout is not torch.strided:
            return None
        marked = _marked(value.numpy()) if value.dtype is torch.int64 else None
        return marked or self._memory.get(value.data_ptr())


def _marked(array: Any) -> Source | None:
    is_marked = array.shape == (3,) and array.dtype == np.int64 and array[0] == _MARK
    return (int(array[1]), int(array[2])) if is_marked else None
