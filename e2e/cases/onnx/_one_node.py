"""A model of one node with some options, and which combinations of those to try."""

import functools
import itertools
import random
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor

from e2e.authoring.case import Case
from e2e.onnx_models import graphs
from e2e.onnx_models.cases import case_of
from e2e.onnx_models.reference import on_onnx_runtime
from e2e.operators import values
from e2e.operators.calls import Call, Operand

from ._options import OPTIONS

Options = Mapping[str, Any]

_OPSET, _IR_VERSION = 21, 10
_ALL_UP_TO = 64
"""Of more combinations than this, enough are taken for every pair of values to meet."""
_SECONDS = 20


def combinations(operator: str) -> Iterator[Options]:
    for group in OPTIONS[operator]:
        every = list(itertools.product(*group.values()))
        random.Random(operator).shuffle(every)
        met: set[Any] = set()
        for chosen in every:
            pairs = set(itertools.combinations(enumerate(map(repr, chosen)), 2))
            options = {n: v for n, v in zip(group, chosen, strict=True) if v is not None}
            if (len(every) <= _ALL_UP_TO or not pairs <= met) and _has_one_answer(
                operator, options
            ):
                met |= pairs
                yield options


def case_with(prefix: str, operator: str, options: Options) -> Case:
    recipe = str(Call(operator, options))
    modes = [value for value in options.values() if isinstance(value, str)]
    return case_of(
        prefix + ".".join([*modes, f"{zlib.crc32(recipe.encode()) % 10**6:06}", "plain"]),
        lambda: on_onnx_runtime(_model(operator, options)),
        lambda: [list(_arguments(options).values())],
        timeout_seconds=_SECONDS,
        tier="full",
        operator=f"onnx.{operator}",
        direction="forward",
        description=f"# ONNX, opset {_OPSET}\n{recipe}\n",
        recipe=recipe,
    )


def parsed(recipe: str) -> tuple[str, Options]:
    call = Call.parse(recipe)
    return call.function, call.arguments


def _arguments(options: Options) -> dict[str, Tensor]:
    operands = [(name, value) for name, value in options.items() if isinstance(value, Operand)]
    return {name: values.filled(o, "plain", at, False) for at, (name, o) in enumerate(operands)}


def _model(operator: str, options: Options) -> onnx.ModelProto:
    """It raises if ONNX finds the options invalid."""
    schema = _schema(operator)
    inputs = [each.name * (each.name in options) for each in schema.inputs]
    while not inputs[-1]:
        inputs.pop()
    outputs = [
        f"{e.name} out" for at, e in enumerate(schema.outputs) if not at or e.name in options
    ]
    attributes = {name: value for name, value in options.items() if name in schema.attributes}
    graph = onnx.GraphProto(
        name="main", node=[helper.make_node(operator, inputs, outputs, **attributes)]
    )
    for name, tensor in (arguments := _arguments(options)).items():
        kind = helper.np_dtype_to_tensor_dtype(tensor.numpy().dtype)
        graph.input.append(helper.make_tensor_value_info(name, kind, list(tensor.shape)))
    for name in (name for name in inputs if name and name not in arguments):
        array = np.array(options[name])
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        graph.initializer.append(numpy_helper.from_array(array, name))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


@functools.cache
def _schema(operator: str) -> Any:
    return onnx.defs.get_schema(operator, _OPSET)


def _has_one_answer(operator: str, options: Options) -> bool:
    """Whether ONNX Runtime, ONNX's evaluator and its inference of shapes all agree."""
    if "pads" in options and options.get("auto_pad", "NOTSET") != "NOTSET":
        return False
    try:
        model, arguments = _model(operator, options), _arguments(options)
        ours = on_onnx_runtime(model).run(list(arguments.values()))
        theirs: Any = ReferenceEvaluator(model).run(
            None, {n: t.numpy() for n, t in arguments.items()}
        )
    except Exception:
        return False
    return all(
        list(one.shape) == list(other.shape) == _shape(declared)
        and torch.allclose(one, graphs.to_tensor(other).to(one.dtype), rtol=1e-4, atol=1e-5)
        for one, other, declared in zip(ours, theirs, model.graph.output, strict=True)
    )


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]
