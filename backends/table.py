"""Every built-in backend.

A row is a function or an import path, so that a compiler is imported only when it is used. Or it is
a variant of another row, with the keys that one has in pyproject.toml.
"""

from e2e import Pipeline

from . import fronts, runtimes

# A fixed level and not `host`, so that machines agree.
_O3 = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=x86-64-v3"]

BACKENDS = {
    "refbackend": lambda: Pipeline(fronts.Fx("linalg"), runtimes.RefBackend()),
    "iree-llvm-cpu": lambda: Pipeline(fronts.Turbine(), runtimes.Iree(target="llvm-cpu")),
    "iree-llvm-cpu-o3": {"base": "iree-llvm-cpu", "driver": "local-task", "flags": _O3},
    "iree-vmvx": {"base": "iree-llvm-cpu", "target": "vmvx"},
    "iree-vulkan": {"base": "iree-llvm-cpu", "target": "vulkan-spirv"},
    "linalg-iree": lambda: Pipeline(fronts.Fx("linalg"), runtimes.Iree(target="llvm-cpu")),
    "tosa-iree": lambda: Pipeline(fronts.Fx("tosa"), runtimes.Iree(target="llvm-cpu")),
    "stablehlo-iree": lambda: Pipeline(fronts.Fx("stablehlo"), runtimes.Iree(target="llvm-cpu")),
    "torch-export": "e2e_backends.torch_export:TorchExport",
    "shark-turbine": "e2e_backends.shark_turbine:SharkTurbine",
}

# Only `e2e reduce` runs these. Each differs from some other backend in one component.
FOR_BLAME = {
    "decomposed-torch": "e2e_backends.decomposed_torch:DecomposedTorch",
    "imported-iree": lambda: Pipeline(fronts.Fx("torch"), runtimes.Iree(target="llvm-cpu")),
    "functional-iree": lambda: Pipeline(fronts.IreeFx(), runtimes.Iree(target="llvm-cpu")),
}
