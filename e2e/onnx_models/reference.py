"""ONNX Runtime as the reference. It runs a model node by node, as eager runs a program."""

import importlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from e2e.errors import InvalidCase
from e2e.onnx_models import graphs
from e2e.onnx_models.graphs import DTYPES
from e2e.onnx_models.module import Model, Step

_HALVES = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
_FLOATS = {*_HALVES, TensorProto.FLOAT}
_FIRST_WITH_PLAIN_WEIGHTS = 4
"""The version of the IR from which a weight need not be an input too."""

Recoding = tuple[tuple[int, ...], int]
"""Some dtypes, and that in which they are computed."""


def on_onnx_runtime(model: ModelProto) -> Model:
    model = graphs.prepared(model)
    inputs = [each.name for each in graphs.arguments(model.graph)]
    outputs = [each.name for each in model.graph.output]
    return Model(model.SerializeToString(), inputs, outputs, list(_steps(model)))


def _steps(model: ModelProto) -> Iterator[Step]:
    """One for each node. Those that pass on what is no tensor, as a sequence, stay together."""
    graph = model.graph
    returned = [each.name for each in graph.output]
    declared = (*graph.input, *graph.value_info, *graph.output)
    types = {each.name: each.type.tensor_type.elem_type for each in declared}
    constants, nodes = {each.name: each for each in graph.initializer}, list[NodeProto]()
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        else:
            nodes.append(node)
    for name in sorted(constants.keys() & set(returned)):
        nodes.insert(0, helper.make_node("Constant", [], [name], value=constants.pop(name)))
    reads = list(map(_reads, nodes))
    last = {name: at for at, names in enumerate([*reads, returned]) for name in names}
    known, start = {each.name for each in graphs.arguments(graph)}, 0
    for end in range(1, len(nodes) + 1):
        own = nodes[start:end]
        made = [name for node in own for name in node.output if last.get(name, -1) >= end]
        if all(types.get(name) in DTYPES for name in made):
            read = dict.fromkeys(name for names in reads[start:end] for name in names)
            given = {name: types[name] for name in read if name in known}
            fixed = {name: constants[name] for name in read if name in constants}
            if made:
                yield _Nodes(model, own, given, fixed, {name: types[name] for name in made})
            known, start = known.union(made), end


def _reads(node: NodeProto) -> list[str]:
    """A branch or a loop reads the values around it by their names."""
    inner = list(graphs.nodes_in([node]))
    returned = (value.name for each in inner for a in each.attribute for value in a.g.output)
    return [name for name in (*(n for each in inner for n in each.input), *returned) if name]


class _Nodes(Step):
    def __init__(
        self,
        model: ModelProto,
        nodes: Sequence[NodeProto],
        inputs: Mapping[str, int],
        constants: Mapping[str, TensorProto],
        outputs: Mapping[str, int],
    ) -> None:
        kind = graphs.kind_of(nodes[0].op_type) if len(nodes) == 1 else "step"
        super().__init__(list(inputs), list(outputs), kind)
        self._model, self._nodes, self._constants = model, nodes, constants
        self._given, self._made = inputs, outputs
        self._sessions: dict[Recoding, Any] = {}

    def run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        wide = graphs.is_widened(tensors, [DTYPES[kind] for kind in self._given.values()])
        recodings: list[Recoding] = [((TensorProto.BFLOAT16,), TensorProto.FLOAT)]
        if wide:  # Many operators have no kernel for f64, but f32 is as good beside halves.
            recodings = [(tuple(_FLOATS), TensorProto.DOUBLE)]
            if {*self._given.values(), *self._made.values()} & _FLOATS <= _HALVES:
                recodings.append((tuple(_HALVES), TensorProto.FLOAT))
        for narrow, kind in recodings:
            if isinstance(session := self._session((narrow, kind)), Exception):
                problem = session
                continue
            pairs = zip(self._given.items(), tensors, strict=True)
            feeds = {
                name: graphs.to_array(tensor.to(DTYPES[kind if own in narrow else own]))
                for (name, own), tensor in pairs
            }
            try:
                results = session.run(None, feeds)
            except Exception as error:
                problem = error
                continue
            return graphs.as_declared(results, [DTYPES[k] for k in self._made.values()], wide)
        node = self._nodes[-1]
        raise InvalidCase(
            f"ONNX Runtime, the reference, cannot run the {node.op_type} that makes "
            f"`{node.output[0]}`: {str(problem).strip().splitlines()[0]}"
        )

    def _session(self, recoding: Recoding) -> Any:
        """Or the exception with which it was refused."""
        if recoding not in self._sessions:
            try:
                self._sessions[recoding] = _session(self._alone(*recoding))
            except Exception as error:
                self._sessions[recoding] = error
        return self._sessions[recoding]

    def _alone(self, narrow: Sequence[int], kind: int) -> ModelProto:
        graph = onnx.GraphProto(name="step", node=self._nodes)
        for name, own in self._given.items():
            graph.input.append(
                helper.make_tensor_value_info(name, kind if own in narrow else own, None)
            )
        for name, constant in self._constants.items():
            if constant.data_type in narrow:
                values = numpy_helper.to_array(constant)
                constant = numpy_helper.from_array(
                    values.astype(helper.tensor_dtype_to_np_dtype(kind))
                )
            graph.initializer.append(constant)
            graph.initializer[-1].name = name
        for name, own in self._made.items():
            if DTYPES[own] is torch.bfloat16:  # NumPy has no such dtype of its own.
                graph.node.append(helper.make_node("Cast", [name], [f"{name} as float"], to=kind))
                name += " as float"
            graph.output.append(onnx.ValueInfoProto(name=name))
        return ModelProto(
            graph=graph,
            ir_version=max(self._model.ir_version, _FIRST_WITH_PLAIN_WEIGHTS),
            opset_import=self._model.opset_import,
            functions=self._model.functions,
        )


def _session(model: ModelProto) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False  # Each step would keep the memory that it once needed.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
