"""A function of the torch dialect: running it with PyTorch, and cutting it short."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

_DTYPES = {
    **{"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64},
    **{"si8": torch.int8, "si16": torch.int16, "si32": torch.int32, "si64": torch.int64},
    **{"ui8": torch.uint8, "i1": torch.bool},
    **{"complex<f32>": torch.complex64, "complex<f64>": torch.complex128},
}
_TENSOR = re.compile(r"!torch\.vtensor<\[(.*)\],(.+)>")
_WITHOUT_EFFECT = ("torch.symbolic_int", "torch.bind_symbolic_shape", "torch.runtime.assert")
_PLAIN: Mapping[str, Callable[..., Any]] = {
    "torch.constant.none": lambda: None,
    "torch.prim.ListConstruct": lambda *items: list(items),
    "torch.prim.ListUnpack": lambda items: items,
    "torch.tensor_static_info_cast": lambda value: value,
    "torch.derefine": lambda value: value,
}


class Function:
    """The only one of a module. Its operations go by their positions."""

    def __init__(self, text: str) -> None:
        self.text, context = text, ir.Context()
        context.enable_multithreading(False)
        torch_dialect.register_dialect(context)
        self.module = ir.Module.parse(text, context)
        self._function = self.module.body.operations[0]
        self._block = self._function.regions[0].blocks[0]
        self._operations = [each.operation for each in self._block.operations]

    def after(self, pipeline: str) -> "Function":
        module = Function(self.text).module
        PassManager.parse(pipeline, module.context).run(module.operation)
        return Function(str(module))

    def operators(self) -> dict[int, str]:
        """Those that give a tensor and are PyTorch's, with names such as `aten.add.Tensor`."""
        names = {at: _name(op) for at, op in enumerate(self._operations) if _tensors(op.results)}
        return {at: name for at, name in names.items() if name.startswith(("aten.", "prims."))}

    def up_to(self, position: int) -> "Function":
        """With only that operation and what it needs. It returns the tensors that it gives."""
        own = Function(self.text)
        last, needed = own._operations[position], set[Any]()
        with own.module.context, last.location, ir.InsertionPoint(own._operations[-1]):
            results = _tensors(last.results)
            types = [each.type for each in own._block.arguments], [each.type for each in results]
            own._function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))
            needed.update(results)
            ir.Operation.create("func.return", operands=results)
        for operation in reversed(own._operations):
            if needed.isdisjoint(operation.results):
                operation.erase()
            else:
                needed.update(operation.operands)
        return Function(str(own.module))

    def dtypes(self) -> list[torch.dtype]:
        """Of its results, which must be tensors."""
        return [_declared(each)[1] for each in self._operations[-1].operands]

    def run(
        self, arguments: Sequence[Tensor], given: Mapping[int, Sequence[Tensor]] | None = None
    ) -> list[Any]:
        """Its results. `given` has tensors that take the place of some operations' own."""
        values: dict[Any, Any] = dict(zip(self._block.arguments, arguments, strict=True))
        for position, operation in enumerate(self._operations[:-1]):
            if operation.name in _WITHOUT_EFFECT:
                continue
            made = self._evaluated(operation, [values[each] for each in operation.operands])
            made = [made] if len(operation.results) == 1 else made or ()
            for result, value in zip(operation.results, made, strict=True):
                # The dialect leaves casts to the type of the result, and has no strides.
                is_tensor = isinstance(value, Tensor) and _tensors([result])
                values[result] = value.to(_declared(result)[1]).contiguous() if is_tensor else value
            if given and position in given:
                values.update(zip(_tensors(operation.results), given[position], strict=True))
        return [values[each] for each in self._operations[-1].operands]

    def _evaluated(self, operation: Any, operands: list[Any]) -> Any:
        if operation.name in _PLAIN:
            return _PLAIN[operation.name](*operands)
        if operation.name == "torch.vtensor.literal":
            return self._literal(operation)
        if operation.name.startswith("torch.constant."):
            value = operation.attributes["value"].value
            return torch.device(value) if operation.name.endswith("device") else value
        namespace, name, overload, *_ = [*_name(operation).split("."), "default"]
        function = getattr(getattr(getattr(torch.ops, namespace), name), overload)
        pairs = list(zip(function._schema.arguments, operands, strict=True))  # noqa: SLF001
        keywords = {each.name: value for each, value in pairs if each.kwarg_only}
        return function(*operands[: len(pairs) - len(keywords)], **keywords)

    def _literal(self, operation: Any) -> Tensor:
        (shape, dtype), value = _declared(operation.result), operation.attributes["value"]
        if named := re.match(r"dense_resource<(.+?)>", str(value)):
            (blob,) = re.findall(rf'{re.escape(named[1])}: "0x\w{{8}}(\w*)"', self.text)
            return torch.frombuffer(bytearray.fromhex(blob), dtype=dtype).view(shape)
        if value.is_splat:
            return torch.full(shape, value.get_splat_value().value, dtype=dtype)
        return torch.from_numpy(np.array(value)).to(dtype)


def _name(operation: Any) -> str:
    unknown = operation.name == "torch.operator"
    return str(operation.attributes["name"].value if unknown else operation.name)[len("torch.") :]


def _tensors(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if _TENSOR.fullmatch(str(value.type))]


def _declared(value: Any) -> tuple[list[int], torch.dtype]:
    ((sizes, element),) = _TENSOR.findall(str(value.type))
    return [int(size) for size in re.findall(r"\d+", sizes)], _DTYPES[element]
