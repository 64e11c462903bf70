"""`shark-turbine`: the `shark_turbine.aot` of 2023, which needs an environment of its own.

Its `export` gives one entry point, of static shapes, with no state that lasts. So each kind of
call is compiled apart, and returns the state after its results.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
from shark_turbine import aot
from torch import Tensor, nn

from e2e import Entry, Executable, Program, loaded_versions

from .arrays import to_array, to_tensors
from .runtimes.iree import LoadedModule


class SharkTurbine:
    packages: ClassVar[Mapping[str, str]] = {
        "torch": "torch",
        "iree-compiler": "iree.compiler",
        "iree-runtime": "iree.runtime",
        "shark-turbine": "shark_turbine.aot",
    }

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self.flags = flags

    def toolchain(self) -> Mapping[str, str]:
        return loaded_versions(self.packages)

    def compile(self, program: Program) -> Executable:
        program.enter("export")
        if program.written:
            raise NotImplementedError("shark_turbine.aot.export cannot keep state between calls")
        return _Executable(program, self.flags)


class _WithState(nn.Module):
    def __init__(self, program: Program, entry: Entry) -> None:
        super().__init__()
        self.module = program.module  # As a child, so that its parameters become globals.
        self._function = entry.function
        # A constant of rank 0, such as `num_batches_tracked`, segfaults shark-turbine 0.9.4.
        self._state = [v if v.dim() else v.detach()[None] for v in program.state().values()]

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = self._function(*tensors)
        # This exporter cannot return a tensor of the module, or a clone of one, but only a product.
        state = (torch.ones((), dtype=value.dtype) * value for value in self._state)
        return *results, *state


class _Executable:
    def __init__(self, program: Program, flags: Sequence[str]) -> None:
        self._program, self._flags = program, flags
        self._modules: dict[tuple[Entry, tuple[torch.Size, ...]], LoadedModule] = {}
        self._state: dict[str, Tensor] = {}
        for entry in program.entries:
            self._module(entry, entry.examples)

    def call(self, entry: Entry, args: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        returned, after = self._module(entry, args).call("main", [to_array(arg) for arg in args])
        slots = self._program.state()
        values = to_tensors(self._program, returned, [None] * len(returned))
        results = len(returned) - len(slots)
        self._state = {
            name: value if slots[name].dim() else value.squeeze(0)
            for name, value in zip(slots, values[results:], strict=False)
        }
        return values[:results], to_tensors(self._program, after, [arg.dtype for arg in args])

    def state(self) -> Mapping[str, Tensor]:
        return self._state

    def _module(self, entry: Entry, args: Sequence[Tensor]) -> LoadedModule:
        program, key = self._program, (entry, tuple(arg.shape for arg in args))
        if key not in self._modules:
            program.enter("export")
            output = aot.export(_WithState(program, entry), *(arg.clone() for arg in args))
            program.enter("import")
            output.save_mlir(program.artifact(f"{entry.name}.torch.mlir"))
            program.enter("compile")
            output.session.set_flags(*self._flags)
            binary = output.compile(save_to=None)
            program.enter("run")
            self._modules[key] = LoadedModule(bytes(binary.map_memory()))
        return self._modules[key]
