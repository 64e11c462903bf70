from .fx import Fx as Fx
from .iree_fx import IreeFx as IreeFx
from .iree_onnx import IreeOnnx as IreeOnnx
from .onnx_model import Onnx as Onnx
from .onnx_read_back import OnnxReadBack as OnnxReadBack
from .torch_mlir_onnx import TorchMlirOnnx as TorchMlirOnnx
from .turbine import Turbine as Turbine
