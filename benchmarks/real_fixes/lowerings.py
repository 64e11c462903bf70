"""Backends with an old lowering: that of the IREE which is first on the import path, or a plant."""

import re
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram

from e2e import IR, Executable, Pipeline, Program, compile_stateless
from e2e_backends import fronts, runtimes
from e2e_backends.torch_export import TorchExport, interpret

DECOMPOSED = Pipeline(fronts.Fx("torch"), runtimes.Iree())
UNDECOMPOSED = Pipeline(fronts.Fx("torch", decompositions="none"), runtimes.Iree())
# IREE 3.10 cannot load its own map of the source where a node has no name.
_NO_MAP = "--iree-vm-bytecode-module-strip-source-map"
ONNX = Pipeline(fronts.IreeOnnx(), runtimes.Iree(flags=[_NO_MAP]))


class WithoutF64(runtimes.Iree):
    """IREE has no `floor` of f64, which the decomposition of `nonzero` needs for small numbers."""

    def compile(self, ir: IR) -> bytes:
        return super().compile(replace(ir, keep_f64=False))


WITHOUT_F64 = Pipeline(fronts.Fx("torch"), WithoutF64())

_SUM = re.compile(r'^( *)%(\d+) = "arith\.addf"(.*\(f32, f32\) -> f32)$', re.MULTILINE)


class NarrowSums(runtimes.RefBackend):
    """Rounds each partial sum to the program's half dtype, as an accumulator of that dtype does."""

    def compile(self, given: IR) -> object:
        text = given.content.decode()
        half = "bf16" if "bf16" in text else "f16"
        narrowed = _SUM.sub(
            rf'\1%wide\2 = "arith.addf"\3\n'
            rf'\1%narrow\2 = "arith.truncf"(%wide\2) : (f32) -> {half}\n'
            rf'\1%\2 = "arith.extf"(%narrow\2) : ({half}) -> f32',
            text,
        )
        return super().compile(replace(given, content=narrowed.encode(), module=None))


NARROW_SUMS = Pipeline(fronts.Fx("linalg"), NarrowSums())


def _as_if_contiguous(x: Tensor, size: Any, stride: Any, offset: int | None = None) -> Tensor:
    return x.flatten().clone().as_strided(size, stride, offset or 0)


class FlattenedAsStrided(TorchExport):
    """Indexes the operand's values in order, as the old decomposition did, and not its memory.

    The releases of IREE that have that decomposition crash on every `as_strided`.
    """

    def compile(self, program: Program) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Any:
            for node in exported.graph.nodes:
                if node.target is torch.ops.aten.as_strided.default:
                    node.target = _as_if_contiguous
            exported.graph_module.recompile()
            return interpret(name, exported)

        return compile_stateless(program, compile_graph)
