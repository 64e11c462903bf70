"""Every built-in backend.

A row is a function or an import path, so that a compiler is imported only when it is used. Or it is
a variant of another row, with the keys that one has in pyproject.toml.
"""

import importlib.util
from collections.abc import Callable

from e2e import Pipeline, this_cpu

from . import fronts, runtimes

# A fixed level and not `host`, so that machines agree.
_LEVEL = "x86-64-v3" if this_cpu().architecture == "x86_64" else "generic"
_O3 = ["--iree-opt-level=O3", "--iree-opt-data-tiling", f"--iree-llvmcpu-target-cpu={_LEVEL}"]
_ONNX_EXTRA = "torch-e2e[onnx]"


def _with_onnx(make: Callable[[], Pipeline]) -> Callable[[], Pipeline]:
    def checked() -> Pipeline:
        if not all(map(importlib.util.find_spec, ("onnx", "onnxscript", "onnxruntime"))):
            how = f"it needs the extra `onnx`: pip install '{_ONNX_EXTRA}'"
            raise ModuleNotFoundError(how, name=_ONNX_EXTRA)
        return make()

    return checked


BACKENDS = {
    "refbackend": lambda: Pipeline(fronts.Fx("linalg"), runtimes.RefBackend()),
    "refbackend-undecomposed": {"base": "refbackend", "decompositions": "none"},
    "iree-llvm-cpu": lambda: Pipeline(fronts.Turbine(), runtimes.Iree(target="llvm-cpu")),
    "iree-llvm-cpu-o3": {"base": "iree-llvm-cpu", "driver": "local-task", "flags": _O3},
    "iree-vmvx": {"base": "iree-llvm-cpu", "target": "vmvx"},
    "iree-vulkan": {"base": "iree-llvm-cpu", "target": "vulkan-spirv"},
    "iree-tools": lambda: Pipeline(fronts.Fx("torch"), runtimes.IreeTools(target="llvm-cpu")),
    "linalg-iree": lambda: Pipeline(fronts.Fx("linalg"), runtimes.Iree(target="llvm-cpu")),
    "tosa-iree": lambda: Pipeline(fronts.Fx("tosa"), runtimes.Iree(target="llvm-cpu")),
    "stablehlo-iree": lambda: Pipeline(fronts.Fx("stablehlo"), runtimes.Iree(target="llvm-cpu")),
    "onnx-refbackend": _with_onnx(lambda: Pipeline(fronts.TorchMlirOnnx(), runtimes.RefBackend())),
    "onnx-iree": _with_onnx(lambda: Pipeline(fronts.IreeOnnx(), runtimes.Iree())),
    "onnx-runtime": _with_onnx(lambda: Pipeline(fronts.Onnx(), runtimes.OnnxRuntime())),
    "torch-export": "e2e_backends.torch_export:TorchExport",
    "shark-turbine": "e2e_backends.shark_turbine:SharkTurbine",
}

# Only `e2e reduce` runs these. Each differs from some other backend in one component.
FOR_BLAME = {
    "decomposed-torch": "e2e_backends.decomposed_torch:DecomposedTorch",
    "imported-iree": lambda: Pipeline(fronts.Fx("torch"), runtimes.Iree(target="llvm-cpu")),
    "functional-iree": lambda: Pipeline(fronts.IreeFx(), runtimes.Iree(target="llvm-cpu")),
    "onnx-linalg-iree": _with_onnx(lambda: Pipeline(fronts.TorchMlirOnnx(), runtimes.Iree())),
    "onnx-read-back": _with_onnx(
        lambda: Pipeline(fronts.OnnxReadBack("torch-mlir"), runtimes.OnnxRuntime())
    ),
    "onnx-read-back-iree": _with_onnx(
        lambda: Pipeline(fronts.OnnxReadBack("iree-base-compiler"), runtimes.OnnxRuntime())
    ),
}

# Its programs may be of any build, and so say nothing of the IREE that is installed.
NOT_FOR_BLAME = {"iree-tools": BACKENDS["iree-tools"]}
