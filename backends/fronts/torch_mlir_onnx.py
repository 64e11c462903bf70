"""torch-mlir's ONNX importer, and its pipelines from there to linalg."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras import onnx_importer
from torch_mlir.passmanager import PassManager

from e2e import IR, Component, Diagnosis, Program, Recording, Runtime

from .. import scripts
from ..components import ONNX_IMPORTER, ONNX_LOWERING
from ..diagnosis.passes import first_stop
from ..refusals import keeping_ir
from ..replay.tools import Tools
from .onnx_import import imported
from .onnx_model import Onnx

# Operators that torch-mlir's own `onnx` configuration keeps from being decomposed.
_KEPT = "aten.flatten.using_ints,aten.adaptive_avg_pool1d,aten.unflatten.int"
_TO_LINALG = (
    f"builtin.module(torch-onnx-to-torch-backend-pipeline{{backend-legal-ops={_KEPT}}},"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


class TorchMlirOnnx(Onnx):
    dialect = "linalg"
    packages: Mapping[str, str] = {**Onnx.packages, "torch-mlir": "torch_mlir.fx"}

    @property
    def components(self) -> Sequence[Component]:
        return [*super().components, ONNX_IMPORTER, ONNX_LOWERING]

    def setup(self) -> Mapping[str, str]:
        return {"onnx-importer": "torch-mlir"}

    def translate(self, program: Program, name: str, model: IR) -> IR:
        key = name, hashlib.sha256(model.content).hexdigest()
        return program.cached("import", lambda: _lowered(program, name, model), key)

    def script(self, workarounds: Collection[str], runtime: Runtime) -> Mapping[str, str]:
        lines = {
            "import": scripts.ONNX_IMPORT.format(package="torch_mlir"),
            "lower": scripts.ONNX_LOWERING.format(passes=_TO_LINALG),
        }
        return self._script(workarounds, runtime, lines)

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: Runtime
    ) -> list[list[str]]:
        found = []
        for file in (file for file in files if file.endswith(".onnx")):
            found += [["torch-mlir-import-onnx", file, "-o", f"{file}.mlir"]]
            lowered = file.removesuffix(".onnx") + ".linalg-on-tensors.mlir"
            found += [[*_lowering(f"{file}.mlir"), "-o", lowered]]
            found += runtime.commands(lowered, True) * (lowered in files)
        return found

    def diagnose(self, recording: Recording, runtime: Runtime) -> Diagnosis | None:
        if recording.stage != "lower":
            return None
        commands = [_lowering(file.name) for file in sorted(recording.folder.glob("*.onnx.mlir"))]
        stop = first_stop(Tools(), commands, recording)
        return stop.diagnosis(Tools(), "torch-mlir-opt", recording.folder) if stop else None


def _lowering(file: str) -> list[str]:
    return ["torch-mlir-opt", file, f"--pass-pipeline={_TO_LINALG}"]


def new_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)  # Other workers have the other cores.
    torch_dialect.register_dialect(context)
    return context


def _lowered(program: Program, name: str, model: IR) -> IR:
    program.enter("import")
    kept = program.artifact(f"{name}.onnx.mlir")
    text = imported(onnx_importer, new_context(), model.content, kept)
    program.enter("lower")
    module = ir.Module.parse(text, context=new_context())
    with keeping_ir(lambda: module):
        PassManager.parse(_TO_LINALG, context=module.context).run(module.operation)
    program.artifact(f"{name}.linalg-on-tensors.mlir").write_text(str(module), encoding="utf-8")
    generic = module.operation.get_asm(print_generic_op_form=True)
    return IR(generic.encode(), model.functions, module=module)
