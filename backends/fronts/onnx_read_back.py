"""What an ONNX importer made, turned back into a model. It tells the importer from the lowering.

The importers write each node as one `torch.operator`, and leave its meaning to the lowering. So if
ONNX Runtime gets the right answer from the model that is read back, the importer has lost nothing.
"""

import importlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from e2e import IR, Component, Program

from ..components import IREE_ONNX_IMPORTER, ONNX_IMPORTER
from .onnx_import import imported
from .onnx_model import Onnx

_IMPORTERS = {
    "torch-mlir": ("torch_mlir", "torch_mlir.fx", ONNX_IMPORTER),
    "iree-base-compiler": ("iree.compiler", "iree.compiler", IREE_ONNX_IMPORTER),
}
_ELEMENTS = {"i1": "BOOL", "bf16": "BFLOAT16", "f16": "FLOAT16", "f32": "FLOAT", "f64": "DOUBLE"}
_ELEMENTS |= {f"si{bits}": f"INT{bits}" for bits in (8, 16, 32, 64)}
_ELEMENTS |= {f"ui{bits}": f"UINT{bits}" for bits in (8, 16, 32, 64)}
_SUBGRAPHS = {"If": ("else_branch", "then_branch"), "Loop": ("body",), "Scan": ("body",)}
_PREFIX = "torch.onnx."
# The first four bytes of a resource are its alignment.
_RESOURCE = re.compile(r'^\s*(\S+): "0x\w{8}(\w*)"', re.MULTILINE)


class OnnxReadBack(Onnx):
    def __init__(self, distribution: str) -> None:
        self.home, module, self.importer = _IMPORTERS[distribution]
        self.packages = {**Onnx.packages, distribution: module}

    @property
    def components(self) -> Sequence[Component]:
        return [*super().components, self.importer]

    def translate(self, program: Program, name: str, model: IR) -> IR:
        program.enter("import")
        ir, importer = (
            importlib.import_module(f"{self.home}.{part}")
            for part in ("ir", "extras.onnx_importer")
        )
        context = ir.Context()
        if self.home == "torch_mlir":
            importlib.import_module("torch_mlir.dialects.torch").register_dialect(context)
        text = imported(importer, context, model.content, program.artifact(f"{name}.onnx.mlir"))
        module = ir.Module.parse(text, context=context)
        function = module.body.operations[0]
        graph = _Reader(dict(_RESOURCE.findall(str(module)))).graph(function.regions[0])
        facts = function.attributes
        read = helper.make_model(
            graph,
            ir_version=facts["torch.onnx_meta.ir_version"].value,
            opset_imports=[helper.make_opsetid("", facts["torch.onnx_meta.opset_version"].value)],
        )
        return replace(model, content=read.SerializeToString())


class _Reader:
    def __init__(self, resources: Mapping[str, str]) -> None:
        self._resources = resources
        self._names: dict[Any, str] = {}

    def graph(self, region: Any) -> onnx.GraphProto:
        (block,) = region.blocks
        *operations, last = (each.operation for each in block.operations)
        inputs = list(map(self._declared, block.arguments))
        nodes = [self._node(each) for each in operations if each.name == "torch.operator"]
        outputs = list(map(self._declared, last.operands))
        for index, output in enumerate(outputs):  # One value may be returned twice.
            own = f"result{len(self._names)}_{index}"
            nodes.append(helper.make_node("Identity", [output.name], [own]))
            output.name = own
        return helper.make_graph(nodes, "read back", inputs, outputs)

    def _node(self, operation: Any) -> onnx.NodeProto:
        kind = operation.attributes["name"].value.removeprefix("onnx.")
        given = operation.attributes
        named = [given[index] for index in range(len(given))]
        attributes = {
            each.name.removeprefix(_PREFIX): self._attribute(each.attr)
            for each in named
            if each.name.startswith(_PREFIX)
        }
        regions = map(self.graph, operation.regions)
        attributes |= zip(_SUBGRAPHS.get(kind, ()), regions, strict=True)
        inputs, outputs = (
            [*map(self._name, each)] for each in (operation.operands, operation.results)
        )
        return helper.make_node(kind, inputs, outputs, **attributes)

    def _name(self, value: Any) -> str:
        if str(value.type) == "!torch.none":
            return ""
        return self._names.setdefault(value, f"value{len(self._names)}")

    def _declared(self, value: Any) -> onnx.ValueInfoProto:
        sizes, _, element = str(value.type).removeprefix("!torch.vtensor<[").partition("],")
        shape = [None if size == "?" else int(size) for size in sizes.split(",") if size]
        return helper.make_tensor_value_info(self._name(value), _type(element[:-1]), shape)

    def _attribute(self, attribute: Any) -> Any:
        text = str(attribute)
        if not text.startswith("dense"):
            return [*map(self._attribute, attribute)] if text.startswith("[") else attribute.value
        dtype = helper.tensor_dtype_to_np_dtype(_type(str(attribute.type.element_type)))
        if resource := re.match("dense_resource<(.*)> : ", text):
            values = np.frombuffer(bytes.fromhex(self._resources[resource[1]]), dtype)
        else:
            values = np.array(list(attribute), dtype)
        return numpy_helper.from_array(values.reshape(attribute.type.shape))


def _type(element: str) -> int:
    return int(TensorProto.DataType.Value(_ELEMENTS[element]))
