"""What is read off an ONNX graph, and its values as tensors."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto
from torch import Tensor

DTYPES: dict[int, torch.dtype] = {
    TensorProto.FLOAT: torch.float32,
    TensorProto.DOUBLE: torch.float64,
    TensorProto.FLOAT16: torch.float16,
    TensorProto.BFLOAT16: torch.bfloat16,
    TensorProto.BOOL: torch.bool,
    **{
        TensorProto.DataType.Value(name.upper()): getattr(torch, name)
        for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
    },
}
"""Those that can be passed and compared."""
KINDS = {
    "elementwise": {
        *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Celu", "Cos", "Cosh", "Elu", "Erf"),
        *("Gelu", "HardSigmoid", "HardSwish", "Log", "Mish", "Selu", "Sin", "Sinh", "Softplus"),
        *("Swish", "Tan", "Tanh"),
    },
    "near_one": {
        *("LogSoftmax", "ReduceLogSumExp", "SoftmaxCrossEntropyLoss", "GRU", "LSTM", "RNN"),
        *("BlackmanWindow", "HammingWindow", "HannWindow", "GeGLU", "SwiGLU"),
    },
    "transform": {"DFT", "STFT"},
}
"""Operators whose usual formulas subtract, so that a small result has the error of a larger number:
of its input, of 1, or of the largest result. The judge allows for that as it does in PyTorch."""
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def arguments(graph: GraphProto) -> list[ValueInfoProto]:
    """An old model lists its weights among its inputs too."""
    weights = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def dtype_of(value: ValueInfoProto) -> torch.dtype | None:
    return DTYPES.get(value.type.tensor_type.elem_type)


def obstacle(model: ModelProto) -> str | None:
    """Why it cannot be a case."""
    for value in (*arguments(model.graph), *model.graph.output):
        if dtype_of(value) is None:
            kind = (
                onnx.helper.printable_type(value.type) if value.type.tensor_type.elem_type else ""
            )
            return f"`{value.name}` is {kind or 'no tensor'}, which cannot be passed or compared"
    own = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    for node in nodes_in(own):
        trains = node.op_type == "Dropout" and any(node.input[2:])
        if trains or node.op_type.startswith(_RANDOM):
            return f"its {node.op_type} may draw random numbers, which no two runtimes do alike"
    return None


def kind_of(operator: str) -> str:
    return next((kind for kind, operators in KINDS.items() if operator in operators), "step")


def nodes_in(nodes: Sequence[NodeProto]) -> Iterator[NodeProto]:
    """With those of their branches and loops."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g.node)


def prepared(model: ModelProto) -> ModelProto:
    """As the importers' own command lines hand it over."""
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def to_tensor(value: Any) -> Tensor:
    """A copy of an array, a NumPy number or a `TensorProto`."""
    array = onnx.numpy_helper.to_array(value) if isinstance(value, TensorProto) else value
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(np.array(array, np.float32)).bfloat16()
    return torch.from_numpy(np.array(array, order="C"))


def to_array(tensor: Tensor) -> Any:
    """bf16, which few kernels take, becomes f32."""
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).contiguous().numpy()


def is_widened(tensors: Sequence[Tensor], declared: Sequence[torch.dtype | None]) -> bool:
    return any(tensor.dtype != dtype for tensor, dtype in zip(tensors, declared, strict=True))


def as_declared(values: Sequence[Any], dtypes: Sequence[Any], wide: bool) -> list[Tensor]:
    return [
        to_tensor(value).to(torch.float64 if wide and dtype.is_floating_point else dtype)
        for value, dtype in zip(values, dtypes, strict=True)
    ]
