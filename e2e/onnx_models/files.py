"""A user's file as a case, with the inputs that are stored beside it or with generated ones."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnx import ModelProto, ValueInfoProto
from torch import Tensor

from e2e.authoring.case import Case
from e2e.errors import UserError
from e2e.onnx_models import graphs
from e2e.onnx_models.cases import case_of
from e2e.onnx_models.reference import on_onnx_runtime

_MOST_BYTES = 2**31
"""Of one protobuf message, as which the importers get a model."""
_SECONDS = 600
_SIZES = ((2, 32), (3, 48))
"""For each generated call: of a dynamic first dimension, and of any other."""


def case_in(file: Path) -> Case:
    model = _read(file)
    if problem := graphs.obstacle(model):
        raise UserError(f"{file} cannot be a case: {problem}")
    arguments = graphs.arguments(model.graph)
    folders = _numbered(file.parent, "test_data_set_", "") or [file.parent]
    stored = [
        _stored(files, arguments) for f in folders if (files := _numbered(f, "input_", ".pb"))
    ]
    calls = stored or [_generated(arguments, number) for number in range(len(_SIZES))]
    # ONNX's model zoo calls every model the same, and names its folder.
    name = file.parent.name if stored and file.stem == "model" else file.stem
    origin = "the inputs stored beside it" if stored else "generated inputs"
    return case_of(
        re.sub(r"^\W|[^\w.+-]", "_", name),
        functools.partial(on_onnx_runtime, model),
        lambda: ([tensor.clone() for tensor in call] for call in calls),
        timeout_seconds=_SECONDS,
        tier="smoke",
        description=f"# {file.name}, of {len(model.graph.node):,} nodes, on {origin}\n",
    )


def _read(file: Path) -> ModelProto:
    try:
        size = file.stat().st_size
        if size < _MOST_BYTES:
            model = onnx.load(file, format="protobuf", load_external_data=False)
            facts = (fact for each in model.graph.initializer for fact in each.external_data)
            outside = {file.parent / fact.value for fact in facts if fact.key == "location"}
            size += sum(each.stat().st_size for each in outside)
        if size >= _MOST_BYTES:
            raise UserError(f"{file} has {size / 2**30:.1f} GB with its weights; the limit is 2 GB")
        onnx.load_external_data_for_model(model, str(file.parent))
        onnx.checker.check_model(model)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{file} is no valid ONNX model: {str(error).strip()}") from None
    return model


def _numbered(folder: Path, before: str, after: str) -> list[Path]:
    pattern = re.compile(rf"{before}(\d+){re.escape(after)}", re.IGNORECASE)
    found = {int(m[1]): path for path in folder.iterdir() if (m := pattern.fullmatch(path.name))}
    return [found[number] for number in sorted(found)]


def _stored(files: Sequence[Path], arguments: Sequence[ValueInfoProto]) -> list[Tensor]:
    """By their names if they have the model's, and else in their order."""
    if len(files) != len(arguments):
        has = f"{files[0].parent} has {len(files)} of input_N.pb"
        raise UserError(f"{has}, and the model takes {len(arguments)}")
    found = {file: _tensor_in(file) for file in files}
    by_name = {name: file for file, (name, _) in found.items()}
    if by_name.keys() == {each.name for each in arguments}:
        files = [by_name[each.name] for each in arguments]
    for file, argument in zip(files, arguments, strict=True):
        tensor, dims = found[file][1], argument.type.tensor_type.shape.dim
        fits = len(dims) == tensor.dim() and all(
            dim.dim_value in (size, 0, -1) for dim, size in zip(dims, tensor.shape, strict=True)
        )
        if not fits or tensor.dtype != graphs.dtype_of(argument):
            raise UserError(
                f"{file} holds {tensor.dtype} of shape {list(tensor.shape)}, but the model's "
                f"`{argument.name}` is {onnx.helper.printable_type(argument.type)}"
            )
    return [found[file][1] for file in files]


def _tensor_in(file: Path) -> tuple[str, Tensor]:
    try:
        stored = onnx.load_tensor(file, format="protobuf")
        return stored.name, graphs.to_tensor(stored)
    except Exception as error:
        raise UserError(f"{file} holds no tensor that can be read: {error}") from None


def _generated(arguments: Sequence[ValueInfoProto], number: int) -> list[Tensor]:
    """Integers are 0 or 1, which will do for an index, a token and a mask."""
    draws, sizes, tensors = torch.Generator().manual_seed(number), dict[str, int](), []
    for argument in arguments:
        shape = []
        for at, dim in enumerate(argument.type.tensor_type.shape.dim):
            free = _SIZES[number][at > 0]
            free = sizes.setdefault(dim.dim_param, free) if dim.dim_param else free
            shape.append(
                dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else free
            )
        dtype = graphs.DTYPES[argument.type.tensor_type.elem_type]
        values = torch.randn(shape, generator=draws)
        tensors.append((values if dtype.is_floating_point else values > -0.5).to(dtype))
    return tensors
