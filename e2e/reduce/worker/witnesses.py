"""Backends that exist only as evidence. Each differs from a neighbour in one component."""

# Type checkers know the folder `backends`, but not the name that it is installed under.
# mypy: disable-error-code="import-not-found, misc"

from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter
from torch.export import ExportedProgram
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from e2e import Executable, Program, compile_stateless
from e2e.backend.stateless import Function
from e2e.program.export import result_dtypes
from e2e_backends.arrays import to_array, to_tensors
from e2e_backends.dialects_iree import LinalgIree
from e2e_backends.torch_export import TorchExport, interpret


class DecomposedTorch(TorchExport):
    """The very graph that torch-mlir's importer gets, run by PyTorch."""

    def compile(self, program: Program) -> Executable:
        return compile_stateless(program, interpret, decompositions=get_decomposition_table())


class ImportedIree(LinalgIree):
    """The wheel's importer, then IREE's copy of the lowering."""

    dialect, input_type = "raw", "torch"


class FunctionalIree(ImportedIree):
    """The same with IREE's copy of the importer too. Unlike Turbine, it sees no mutation."""

    def compile(self, program: Program) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Function:
            dtypes = result_dtypes(exported)
            program.enter("import")
            importer = FxImporter(context=ir.Context())
            importer.import_frozen_program(exported, func_name=name)
            program.enter("compile")
            run = self.load(program, name, self.build(importer.module))
            return lambda inputs: to_tensors(run([to_array(t) for t in inputs]), dtypes)

        return compile_stateless(program, compile_graph, decompositions=get_decomposition_table())
