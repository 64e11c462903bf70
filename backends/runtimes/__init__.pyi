from .iree import Iree as Iree
from .iree_tools import IreeTools as IreeTools
from .onnx_runtime import OnnxRuntime as OnnxRuntime
from .refbackend import RefBackend as RefBackend
