"""Large weights as IREE's external parameters, which the IR only names."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any
from unittest import mock

import torch
from iree.turbine import aot
from torch import Tensor

from e2e import Program

from ..arrays import Call, to_array, to_tensors

_ALIGNMENT = 64


class ExternalWeights:
    def __init__(self, program: Program, names: Collection[str]) -> None:
        state = program.state()
        self.names = names
        self.lent = {name: state[name] for name in sorted(names)}
        """IREE mostly uses this very memory, so a write to it shows at once."""
        self._constant = [state[name] for name in state if name not in program.written and names]
        # A weight that layers share goes by one of its names.
        self._own = sorted({id(weight): name for name, weight in self.lent.items()}.values())
        # Reading takes twice the memory of what is read, so it is done in halves.
        halves: tuple[list[str], ...] = [], []
        for name in sorted(self._own, key=lambda name: -state[name].nbytes):
            min(halves, key=lambda half: sum(state[each].nbytes for each in half)).append(name)
        self.readers = {f"read_weights_{n}": half for n, half in enumerate(halves) if half}
        """The functions to compile, with the names of what each returns."""

    @contextlib.contextmanager
    def marked(self) -> Iterator[None]:
        """For Turbine's import only, since a factory may hand the same tensors to others."""
        with contextlib.ExitStack() as stack:
            for name in self._own:
                stack.enter_context(mock.patch.dict(vars(self.lent[name])))
                aot.ExternalTensorTrait("model", name).set(self.lent[name])
            yield

    def arrays(self) -> dict[str, Any]:
        # IREE copies memory that is not aligned, as that of a checkpoint's mapped file seldom is.
        for tensor in self._constant:
            if tensor.layout is torch.strided and tensor.data_ptr() % _ALIGNMENT:
                tensor.data = tensor.detach().clone()
        return {name: to_array(self.lent[name]) for name in self._own}

    def read(self, call: Call) -> dict[str, Tensor]:
        """The weights as compiled code sees them, which on a device are a copy."""
        changed = {}
        for reader, names in self.readers.items():
            lent = [self.lent[name] for name in names]
            changed |= {
                id(weight): value
                for weight, value in zip(
                    lent, to_tensors(call(reader, [])[0], [w.dtype for w in lent]), strict=True
                )
                if value.dtype != weight.dtype or not value.equal(weight)
            }
        return {name: changed.get(id(weight), weight) for name, weight in self.lent.items()}
