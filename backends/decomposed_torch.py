"""`decomposed-torch`: the very graph that torch-mlir's importer gets, run by PyTorch."""

from collections.abc import Sequence
from typing import ClassVar

from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from e2e import Component, Executable, Program, compile_stateless

from .components import DECOMPOSITIONS, EXPORT
from .torch_export import TorchExport, interpret


class DecomposedTorch(TorchExport):
    components: ClassVar[Sequence[Component]] = [EXPORT, DECOMPOSITIONS]

    def compile(self, program: Program) -> Executable:
        return compile_stateless(program, interpret, decompositions=get_decomposition_table())
