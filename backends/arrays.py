"""Tensors to and from NumPy arrays, without copying."""

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from e2e import Program

Call = Callable[[str, list[Any]], tuple[Sequence[Any], Sequence[Any]]]
"""What `Runtime.load` gives."""

# Runtimes hand back the right bits of these dtypes under the name of another of the same width.
_MISLABELLED = (("float16", torch.bfloat16), ("uint8", torch.int8))
_NOT_IN_NUMPY = {
    getattr(torch, name): getattr(ml_dtypes, name)
    for name in ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
    if hasattr(torch, name)
}
_BITS = {1: torch.int8, 2: torch.int16}


def to_array(tensor: Tensor) -> Any:
    tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
    if 1 in tensor.shape and tensor.numel():
        # PyTorch ignores the stride of a dimension of size 1, but compiled code may check it.
        tensor = tensor.as_strided([tensor.numel()], [1]).view(tensor.shape)
    if own := _NOT_IN_NUMPY.get(tensor.dtype):
        return tensor.view(_BITS[tensor.element_size()]).numpy().view(own)
    return tensor.numpy()


def to_tensor(array: NDArray[Any]) -> Tensor:
    for dtype, own in _NOT_IN_NUMPY.items():
        if array.dtype == own:
            return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)
    return torch.from_numpy(array)


def to_tensors(
    program: Program, values: Sequence[Any], declared: Sequence[torch.dtype | None]
) -> list[Any]:
    """Convert the arrays among `values`. A runtime may give a number as it is."""
    return [
        _as_declared(program, value, dtype) if isinstance(value, np.ndarray) else value
        for value, dtype in zip(values, declared, strict=True)
    ]


def result_dtypes(exported: "torch.export.ExportedProgram") -> list[torch.dtype | None]:
    """The declared dtype of each result of the graph; None for what is no tensor."""
    (results,) = exported.graph.output_node().args
    values = [getattr(node, "meta", {}).get("val") for node in results]
    return [value.dtype if isinstance(value, Tensor) else None for value in values]


def on_tensors(
    program: Program, call: Call, name: str, dtypes: Sequence[torch.dtype | None]
) -> Callable[[list[Tensor]], list[Any]]:
    """A compiled function as one of tensors, which leaves in them whatever it wrote there."""

    def run(inputs: list[Any]) -> list[Any]:
        parts = [(at, part) for at, tensor in enumerate(inputs) for part in _parts(tensor)]
        arrays = [to_array(part) for _, part in parts]
        results, after = call(name, arrays)
        for (position, _), array, left in zip(parts, arrays, after, strict=True):
            if left is None:
                inputs[position] = None
            elif left is not array:
                array[...] = left
        return to_tensors(program, results, dtypes)

    return run


def _parts(tensor: Tensor) -> list[Tensor]:
    """MLIR takes a sparse tensor as its positions, its coordinates and its values."""
    if tensor.layout is torch.strided:
        return [tensor]
    if tensor.layout is torch.sparse_coo:
        whole = tensor.coalesce()
        return [torch.tensor([0, len(whole.values())]), *whole.indices(), whole.values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]


def _as_declared(program: Program, array: NDArray[Any], declared: torch.dtype | None) -> Tensor:
    """MLIR's integers have no sign, so they are read as unsigned where the program says so."""
    mislabelled = (str(array.dtype), declared) in _MISLABELLED
    if declared and mislabelled and program.use_workaround("declared-dtypes"):
        return to_tensor(array).view(declared)
    if declared and str(declared) == f"torch.u{array.dtype}":
        return to_tensor(array).view(declared)
    return to_tensor(array)
