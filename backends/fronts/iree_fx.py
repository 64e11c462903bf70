"""IREE's copy of the FX importer, on the graph that torch-mlir's own gets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter
from torch.export import ExportedProgram
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from e2e import IR, Component, Executable, Front, Program, compile_stateless

from ..arrays import Call, on_tensors, result_dtypes
from ..components import DECOMPOSITIONS, EXPORT, IREE_IMPORTER


class IreeFx(Front):
    """Unlike Turbine, which uses the same importer, it shows IREE no mutation."""

    dialect = "torch"
    packages: Mapping[str, str] = {
        "torch": "torch",
        "torch-mlir": "torch_mlir.fx",
        "iree-base-compiler": "iree.compiler",
    }
    components: Sequence[Component] = (EXPORT, DECOMPOSITIONS, IREE_IMPORTER)

    def compile(self, program: Program, build: Callable[[IR], Call]) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Any:
            dtypes = result_dtypes(exported)
            program.enter("import")
            importer = FxImporter(context=ir.Context())
            importer.import_frozen_program(exported, func_name=name)
            text = importer.module.operation.get_asm(print_generic_op_form=True)
            return on_tensors(program, build(IR(text.encode(), {name: len(dtypes)})), name, dtypes)

        return compile_stateless(program, compile_graph, decompositions=get_decomposition_table())
