"""IREE's copy of torch-mlir's ONNX importer, which `iree-import-onnx` runs."""

from collections.abc import Collection, Mapping, Sequence

from iree.compiler import ir
from iree.compiler.extras import onnx_importer

from e2e import IR, Component, Program, Runtime

from .. import scripts
from ..components import IREE_ONNX_IMPORTER
from .onnx_import import imported
from .onnx_model import Onnx


class IreeOnnx(Onnx):
    dialect = "torch-onnx"
    packages: Mapping[str, str] = {**Onnx.packages, "iree-base-compiler": "iree.compiler"}

    @property
    def components(self) -> Sequence[Component]:
        return [*super().components, IREE_ONNX_IMPORTER]

    def setup(self) -> Mapping[str, str]:
        return {"onnx-importer": "IREE"}

    def translate(self, program: Program, name: str, model: IR) -> IR:
        program.enter("import")
        kept = program.artifact(f"{name}.onnx.mlir")
        text = imported(onnx_importer, ir.Context(), model.content, kept)
        return IR(text.encode(), model.functions)

    def script(self, workarounds: Collection[str], runtime: Runtime) -> Mapping[str, str]:
        lines = scripts.ONNX_IMPORT.format(package="iree.compiler")
        return self._script(workarounds, runtime, {"import": lines})

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: Runtime
    ) -> list[list[str]]:
        return [
            line
            for file in files
            if file.endswith(".onnx")
            for line in (
                ["iree-import-onnx", file, "-o", f"{file}.mlir"],
                *runtime.commands(f"{file}.mlir", True),
            )
        ]
