"""The front half of every backend that uses the torch-mlir wheel: FX import, then lowering."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch.export import ExportedProgram
from torch_mlir import fx, ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.extras.fx_importer import FxImporter

from e2e import Executable, Program, compile_stateless
from e2e.engine.export import result_dtypes, warm_up
from e2e.engine.stateless import Function
from e2e.engine.toolchain import loaded_versions

from .arrays import to_array, to_tensors

# Operators that have a direct lowering, which their decomposition would keep from being used.
_KEPT = {"linalg-on-tensors": ["aten.adaptive_max_pool2d"]}

Runner = Callable[[list[Any]], list[Any]]
"""Runs compiled code on NumPy arrays, leaving in them whatever it wrote there."""


class TorchMlirBackend:
    """Subclasses name an output dialect, and take the module on from there in `load`."""

    dialect: ClassVar[str]
    packages: ClassVar[Mapping[str, str]] = {"torch": "torch", "torch-mlir": "torch_mlir.fx"}

    @staticmethod
    def warm_up() -> None:
        warm_up(get_decomposition_table())

    def toolchain(self) -> Mapping[str, str]:
        return loaded_versions(self.packages)

    def load(self, program: Program, name: str, module: Any) -> Runner:
        raise NotImplementedError

    def compile(self, program: Program) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Function:
            dtypes = result_dtypes(exported)
            module = self._lower(program, name, exported)
            program.enter("compile")
            run = self.load(program, name, module)
            return lambda inputs: to_tensors(run([to_array(t) for t in inputs]), dtypes)

        return compile_stateless(program, compile_graph, decompositions=get_decomposition_table())

    def _lower(self, program: Program, name: str, exported: ExportedProgram) -> Any:
        program.enter("import")
        context = ir.Context()
        torch_dialect.register_dialect(context)
        context.enable_multithreading(False)  # Other workers have the other cores.
        module = fx.export_and_import(
            exported,
            output_type=self.dialect,
            fx_importer=_Importer(program, name, context),
            decomposition_table={},
            func_name=name,
            backend_legal_ops=_KEPT.get(self.dialect),
        )
        program.artifact(f"{name}.{self.dialect}.mlir").write_text(str(module), encoding="utf-8")
        return module


class _Importer(FxImporter):  # type: ignore[misc]
    """Marks the point within `export_and_import` at which importing ends and lowering starts."""

    def __init__(self, program: Program, name: str, context: Any) -> None:
        super().__init__(context=context)
        self._program, self._name = program, name

    def import_frozen_program(self, *args: Any, **kwargs: Any) -> Any:
        function = super().import_frozen_program(*args, **kwargs)
        path = self._program.artifact(f"{self._name}.torch.mlir")
        path.write_text(str(self.module), encoding="utf-8")
        self._program.enter("lower")
        return function
