"""`iree-llvm-cpu`: Turbine's `aot.export`, with IREE's own globals and in-place arguments."""

import functools
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from iree.compiler.api import Session
from iree.turbine import aot
from torch import Tensor

from e2e import Entry, Executable, Program
from e2e.authoring.workarounds import Workaround
from e2e.backend.versions import loaded_versions
from e2e.program.export import result_dtypes, warm_up

from .arrays import to_array, to_tensors
from .iree_runtime import GENERIC_CPU, KEEP_F64, LoadedModule

_PIN, _READ = "pin_buffers", "read_state"


class IreeLlvmCpu:
    packages: ClassVar[Mapping[str, str]] = {
        "torch": "torch",
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
        "iree-turbine": "iree.turbine.aot",
    }

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self.flags = [GENERIC_CPU, *flags]
        Session().set_flags(*self.flags)  # Refuses an unknown flag now.

    @staticmethod
    def warm_up() -> None:
        warm_up(aot.current_aot_decompositions())

    def toolchain(self) -> Mapping[str, str]:
        return loaded_versions(self.packages)

    def compile(self, program: Program) -> Executable:
        build = functools.partial(self._build, program)
        binary, dtypes = program._cache.compiled(self.flags, build, pickle.dumps, pickle.loads)
        program.enter("run")
        state = {name: value.dtype for name, value in program.state().items()}
        return _Executable(LoadedModule(binary), dtypes, state)

    def _build(self, program: Program) -> tuple[bytes, dict[str, list[torch.dtype | None]]]:
        program.enter("export")
        builder = aot.FxProgramsBuilder(program.module)
        state = program.state()
        written = [name for name in state if name in program._written]
        # Turbine freezes a small buffer into each entry that is exported before its first writer.
        if (
            written
            and len(program.entries) > 1
            and program._workarounds.use(Workaround.PINNED_BUFFERS)
        ):
            _export(program, builder, _PIN, lambda: _write_back(program, written))
        dtypes = {
            entry.name: _export(
                program, builder, entry.name, entry.function, entry.examples, entry.dynamic_shapes
            )
            for entry in program.entries
        }
        if state:
            _export(program, builder, _READ, lambda: [t.clone() for t in program.state().values()])

        # Only a program with f64 of its own leaves IREE's defaults, which have faults to show.
        doubles = any(_has_doubles(each.target) for each in builder.programs.values())
        kept = [KEEP_F64] if doubles and program._workarounds.use(Workaround.F64_KEPT) else []

        program.enter("import")
        output = aot.export(builder)
        output.save_mlir(program.artifact("module.torch.mlir"))
        program.enter("compile")
        output.session.set_flags(*kept, *self.flags)
        binary = output.compile(save_to=None)
        return bytes(binary.map_memory()), dtypes


def _export(
    program: Program,
    builder: Any,
    name: str,
    function: Callable[..., Any],
    examples: tuple[Tensor, ...] = (),
    shapes: tuple[Any, ...] = (),
) -> list[torch.dtype | None]:
    """Add an entry point to the builder, and return the declared dtypes of its results."""

    def entry_point(root: torch.nn.Module, *tensors: Tensor) -> Any:
        return function(*tensors)

    def export() -> Any:
        dynamic = (shapes,) if any(shapes) else None
        return builder.export_program(
            entry_point, args=examples, dynamic_shapes=dynamic, strict=False, name=name
        )

    exported = export()
    backward = torch.ops.aten.native_batch_norm_backward.default
    needed = any(node.target is backward for node in exported.graph.nodes)
    if needed and program._workarounds.use(Workaround.BATCH_NORM_BACKWARD):
        del builder.programs[name]
        with aot.extend_aot_decompositions(add_ops=[backward]):
            exported = export()
    program.artifact(f"{name}.export.txt").write_text(str(exported), encoding="utf-8")
    specs = exported.graph_signature.output_specs
    return [dtype for dtype, s in zip(result_dtypes(exported), specs, strict=True) if not s.target]


def _has_doubles(exported: torch.export.ExportedProgram) -> bool:
    values = [node.meta.get("val") for node in exported.graph.nodes]
    return any(
        isinstance(value, torch.SymFloat)
        or (isinstance(value, Tensor) and value.dtype in (torch.float64, torch.complex128))
        for value in values
    )


def _write_back(program: Program, names: Sequence[str]) -> tuple[()]:
    """Never called: exporting it makes each of these buffers a mutable global."""
    state = program.state()
    for name in names:
        if not isinstance(state[name], torch.nn.Parameter):
            state[name].copy_(state[name].clone())
    return ()


class _Executable:
    def __init__(
        self,
        module: LoadedModule,
        results: Mapping[str, Sequence[torch.dtype | None]],
        state: Mapping[str, torch.dtype],
    ) -> None:
        self._module = module
        self._results = results
        self._state = state

    def call(self, entry: Entry, args: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results, after = self._module.call(entry.name, [to_array(arg) for arg in args])
        declared = self._results[entry.name]
        return to_tensors(results, declared), to_tensors(after, [arg.dtype for arg in args])

    def state(self) -> Mapping[str, Tensor]:
        values = self._module.call(_READ, [])[0] if self._state else []
        return dict(zip(self._state, to_tensors(values, list(self._state.values())), strict=False))
