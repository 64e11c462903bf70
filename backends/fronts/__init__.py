"""Fronts: from PyTorch to IR."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .fx import Fx as Fx
    from .iree_fx import IreeFx as IreeFx
    from .iree_onnx import IreeOnnx as IreeOnnx
    from .onnx_model import Onnx as Onnx
    from .onnx_read_back import OnnxReadBack as OnnxReadBack
    from .torch_mlir_onnx import TorchMlirOnnx as TorchMlirOnnx
    from .turbine import Turbine as Turbine

__getattr__ = on_first_use(
    __name__,
    Fx="fx",
    IreeFx="iree_fx",
    IreeOnnx="iree_onnx",
    Onnx="onnx_model",
    OnnxReadBack="onnx_read_back",
    TorchMlirOnnx="torch_mlir_onnx",
    Turbine="turbine",
)
