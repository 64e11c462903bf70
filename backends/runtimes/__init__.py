"""Runtimes: from IR to calls."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .iree import Iree as Iree
    from .onnx_runtime import OnnxRuntime as OnnxRuntime
    from .refbackend import RefBackend as RefBackend

__getattr__ = on_first_use(
    __name__, Iree="iree", OnnxRuntime="onnx_runtime", RefBackend="refbackend"
)
