"""Large weights as IREE's external parameters, which the IR only names."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch
from iree.compiler.dialects import func, util
from iree.compiler.ir import FunctionType, InsertionPoint, Location, TypeAttr
from iree.turbine import aot
from torch import Tensor

from e2e import Program

from ..arrays import Call, to_array, to_tensors

_ALIGNMENT = 64
_SCOPE = "model"

Readers = Mapping[str, Sequence[str]]
"""Functions of the IR, with the names of the weights that each returns."""


class ExternalWeights:
    def __init__(self, program: Program, names: Collection[str]) -> None:
        state = program.state()
        self.names, self._program = names, program
        self.lent = {name: state[name] for name in sorted(names)}
        """IREE mostly uses this very memory, so a write to it shows at once."""
        self._constant = [state[name] for name in state if name not in program.written and names]
        # A weight that layers share goes by one key. Names may hold what MLIR would have to quote.
        own = {id(weight): name for name, weight in self.lent.items()}.values()
        self._keys = {f"weight_{number}": name for number, name in enumerate(own)}

    @contextlib.contextmanager
    def marked(self) -> Iterator[None]:
        """For Turbine's import only, since a factory may hand the same tensors to others."""
        with contextlib.ExitStack() as stack:
            for key, name in self._keys.items():
                stack.enter_context(mock.patch.dict(vars(self.lent[name])))
                aot.ExternalTensorTrait(_SCOPE, key).set(self.lent[name])
            yield

    def add_readers(self, module: Any) -> Readers:
        """Functions that return the weights. Exporting them would take as long as the model."""
        found = {}
        for each in module.regions[0].blocks[0].operations if self._keys else ():
            key = each.attributes["sym_name"].value.rpartition(".")[2]
            if each.operation.name == "util.global" and key in self._keys:
                found[self._keys[key]] = each
        # Reading takes twice the memory of what is read, so it is done in halves.
        halves: tuple[list[str], ...] = [], []
        for name in sorted(found, key=lambda name: -self.lent[name].nbytes):
            min(halves, key=lambda half: sum(self.lent[n].nbytes for n in half)).append(name)
        readers = {f"read_weights_{number}": half for number, half in enumerate(halves) if half}
        for reader, names in readers.items():
            _add_reader(module, reader, [found[name] for name in names])
        return readers

    def arrays(self) -> dict[str, Any]:
        # IREE copies memory that is not aligned, as that of a checkpoint's mapped file seldom is.
        for tensor in self._constant:
            if tensor.layout is torch.strided and tensor.data_ptr() % _ALIGNMENT:
                tensor.data = tensor.detach().clone()
        return {key: to_array(self.lent[name]) for key, name in self._keys.items()}

    def read(self, call: Call, readers: Readers) -> dict[str, Tensor]:
        """The weights as compiled code sees them, which on a device are a copy."""
        changed: dict[int, Tensor] = {}
        for reader, names in readers.items():
            lent = [self.lent[name] for name in names]
            changed |= _changed(self._program, lent, call(reader, [])[0])
        return {name: changed.get(id(weight), weight) for name, weight in self.lent.items()}


def _changed(program: Program, lent: Sequence[Tensor], arrays: Sequence[Any]) -> dict[int, Tensor]:
    pairs = zip(lent, to_tensors(program, arrays, [weight.dtype for weight in lent]), strict=True)
    return {id(old): new for old, new in pairs if new.dtype != old.dtype or not new.equal(old)}


def _add_reader(module: Any, name: str, weights: Sequence[Any]) -> None:
    with module.context, Location.unknown(), InsertionPoint(module.regions[0].blocks[0]):
        types = [TypeAttr(each.attributes["type"]).value for each in weights]
        function = func.FuncOp(name, FunctionType.get([], types))
        with InsertionPoint(function.add_entry_block()):
            symbols = [each.attributes["sym_name"].value for each in weights]
            loads = [util.GlobalLoadOp(*pair) for pair in zip(types, symbols, strict=True)]
            func.ReturnOp([load.result for load in loads])
