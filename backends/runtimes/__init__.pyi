from .iree import Iree as Iree
from .onnx_runtime import OnnxRuntime as OnnxRuntime
from .refbackend import RefBackend as RefBackend
