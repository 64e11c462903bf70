"""ONNX Runtime on the CPU. It shows what an exported model means, with no importer in between."""

import contextlib
import ctypes
import importlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from e2e import IR, Component, Recording, Runtime

from .. import scripts
from ..arrays import Call
from ..components import ONNX_RUNTIME
from ..replay.python_calls import write_calls

_NOISE = r"\[ONNXRuntimeError\] : \d+ : \w+ : | Name:'[^']*'| with name '[^']*'| ?\(node_\w+\)"


class OnnxRuntime(Runtime):
    dialects = ("onnx",)
    packages: Mapping[str, str] = {"onnx": "onnx", "onnxruntime": "onnxruntime"}
    components: Sequence[Component] = (ONNX_RUNTIME,)
    generates_code_on_load = True

    def __init__(self) -> None:
        _library()

    def compile(self, ir: IR) -> bytes:
        return ir.content

    def load(self, compiled: bytes) -> Call:
        onnxruntime = _library()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Its optimiser would be one more suspect, and differs from CPU to CPU.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4  # Its exceptions say all that its log does.
        with _plain_errors():
            session = onnxruntime.InferenceSession(compiled, options, ["CPUExecutionProvider"])
        names = [each.name for each in session.get_inputs()]

        def call(name: str, arrays: list[Any]) -> tuple[list[Any], list[Any]]:
            inputs = dict(zip(names, map(_value, arrays), strict=True))
            with _plain_errors():
                results = session.run_with_ort_values(None, inputs)
            return list(map(_array, results)), arrays

        return call

    def script(self, keep_f64: bool) -> Mapping[str, str]:
        return {"compile": scripts.ONNX_RUNTIME}

    def replay(self, recording: Recording) -> list[list[str]]:
        loading = scripts.ONNX_RUNTIME.replace("proto.SerializeToString()", "file")
        return [write_calls(recording, loading)]


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Its messages number the nodes, which would give one fault a signature for each case."""
    try:
        yield
    except Exception as error:
        raise RuntimeError(f"ONNX Runtime: {re.sub(_NOISE, '', str(error))}") from error


def _library() -> Any:
    """Unless told not to, importing it starts a thread that sends usage data to its makers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module("onnxruntime")


def _value(array: Any) -> Any:
    """On the array's own memory. ONNX Runtime's plain conversions do not know bf16."""
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    values = _library().OrtValue
    if kind != onnx.TensorProto.BFLOAT16:
        return values.ortvalue_from_numpy(array)
    return values.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), kind)


def _array(value: Any) -> Any:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.element_type())
    size = value.tensor_size_in_bytes()
    data = bytearray(ctypes.string_at(value.data_ptr(), size) if size else b"")
    return np.frombuffer(data, dtype).reshape(value.shape())
