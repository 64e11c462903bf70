"""`torch-export`: the exported, decomposed graph run by PyTorch. A failure here is PyTorch's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.export import ExportedProgram

from e2e import Component, Executable, Program, compile_stateless, loaded_versions, warm_up_export

from .components import EXPORT


class TorchExport:
    packages: ClassVar[Mapping[str, str]] = {"torch": "torch"}
    components: ClassVar[Sequence[Component]] = [EXPORT]

    def __init__(self, flags: Sequence[str] = ()) -> None:
        if flags:
            raise ValueError("torch-export has no compiler to give flags to")

    @staticmethod
    def warm_up() -> None:
        warm_up_export(torch.export.default_decompositions().materialize())

    def toolchain(self) -> Mapping[str, str]:
        return loaded_versions(self.packages)

    def compile(self, program: Program) -> Executable:
        return compile_stateless(program, interpret)


def interpret(name: str, exported: ExportedProgram) -> Callable[[list[Tensor]], Sequence[Any]]:
    signature = exported.graph_signature
    # The tokens that order side effects have no name.
    lifted: dict[Any, Any] = {None: torch.empty(0), **exported.state_dict, **exported.constants}
    examples = [node.meta.get("val") for node in exported.graph.find_nodes(op="placeholder")]

    def run(inputs: list[Tensor]) -> Sequence[Any]:
        given = iter(inputs)
        args = [
            next(given) if spec.kind.name == "USER_INPUT" else lifted[spec.target]
            for spec in signature.input_specs
        ]
        args = list(map(_laid_out, args, examples))
        with torch.no_grad():
            results: Sequence[Any] = exported.graph_module(*args)
        for spec, result in zip(signature.output_specs, results, strict=True):
            if spec.target and spec.target in lifted:
                lifted[spec.target] = result
        return results

    return run


def _laid_out(value: Any, example: Any) -> Any:
    """With the strides that export saw: the graph's views rely on them."""
    strides = example.stride() if getattr(example, "layout", 0) is torch.strided else ()
    if not strides or not all(type(stride) is int and stride for stride in strides):
        return value
    if value.stride() == strides or value.shape != example.shape:
        return value
    return torch.empty_strided(value.shape, strides, dtype=value.dtype).copy_(value)
