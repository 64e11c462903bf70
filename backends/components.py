"""The pieces of the built-in toolchains, as `e2e reduce` names them when it lays blame."""

from e2e import Component

EXPORT = Component("PyTorch's export", project="PyTorch", stage="export")
DECOMPOSITIONS = Component("PyTorch's decompositions", project="PyTorch", stage="export")
"""Those that torch-mlir's table picks."""

FX_IMPORTER = Component("torch-mlir's FX importer", project="torch-mlir", stage="import")
_LOWERING = Component("torch-mlir's lowering", project="torch-mlir", stage="lower")
LOWERINGS = {
    dialect.lower(): Component(
        f"torch-mlir's lowering to {dialect}",
        project="torch-mlir",
        stage="lower",
        based_on=_LOWERING,
        checks=r'cf\.assert .*"(.+)"',
    )
    for dialect in ("linalg", "TOSA", "StableHLO")
}
REFERENCE_BACKEND = Component(
    "torch-mlir's reference backend", project="torch-mlir", stage="compile"
)

# IREE embeds a copy of torch-mlir.
IREE_IMPORTER = Component(
    "IREE's copy of the FX importer", project="IREE", stage="import", based_on=FX_IMPORTER
)
IREE_LOWERING = Component(
    "IREE's copy of torch-mlir's lowering",
    project="IREE",
    stage="compile",
    based_on=LOWERINGS["linalg"],
    refusals=r"^failed to legalize operation 'torch\.",
)
IREE = Component("IREE", project="IREE", stage="compile")

TURBINE_EXPORT = Component("Turbine's use of export", project="Turbine", stage="export")
TURBINE_IMPORT = Component(
    "Turbine's import", project="Turbine", stage="import", based_on=IREE_IMPORTER
)

ONNX_EXPORTER = Component("PyTorch's ONNX exporter", project="PyTorch", stage="export")
ONNX_RUNTIME = Component("ONNX Runtime", project="ONNX Runtime", stage="compile")
ONNX_IMPORTER = Component("torch-mlir's ONNX importer", project="torch-mlir", stage="import")
ONNX_LOWERING = Component(
    "torch-mlir's lowering of ONNX",
    project="torch-mlir",
    stage="lower",
    based_on=LOWERINGS["linalg"],
    checks=LOWERINGS["linalg"].checks,
)
IREE_ONNX_IMPORTER = Component(
    "IREE's copy of the ONNX importer", project="IREE", stage="import", based_on=ONNX_IMPORTER
)
IREE_ONNX_LOWERING = Component(
    "IREE's copy of torch-mlir's lowering of ONNX",
    project="IREE",
    stage="compile",
    based_on=ONNX_LOWERING,
    refusals=r"^failed to legalize operation '(onnx|torch)\.",
)


def iree_for(target: str) -> Component:
    """`IREE` alone stands for the target llvm-cpu, and for what all targets share."""
    return Component(f"IREE for {target}", project="IREE", stage="compile", based_on=IREE)
