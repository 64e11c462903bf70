"""Exporting a function of flat tensors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

Decompositions = Mapping[Any, Callable[..., Any]]


class _Caller(nn.Module):
    def __init__(self, root: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.root = root
        self._function = function

    def forward(self, *tensors: Tensor) -> Any:
        return self._function(*tensors)


def export_function(
    root: nn.Module,
    function: Callable[..., Any],
    examples: Sequence[Tensor],
    dynamic_shapes: Sequence[Any] = (),
) -> "torch.export.ExportedProgram":
    """Export a function that uses `root`, whose state is then known as `root.NAME`."""
    return torch.export.export(
        _Caller(root, function),
        tuple(examples),
        dynamic_shapes=(tuple(dynamic_shapes),) if any(dynamic_shapes) else None,
        strict=False,
    )


def result_dtypes(exported: "torch.export.ExportedProgram") -> list[torch.dtype | None]:
    """The declared dtype of each result of the graph; None for what is no tensor."""
    (results,) = exported.graph.output_node().args
    values = [getattr(node, "meta", {}).get("val") for node in results]
    return [value.dtype if isinstance(value, Tensor) else None for value in values]


def warm_up(decompositions: Decompositions) -> None:
    """Pay for export's lazy imports and tables. It computes nothing, so forking stays safe."""
    layer = nn.Linear(2, 2)
    shapes = [{0: torch.export.Dim.AUTO}]
    export_function(layer, layer, [torch.zeros(2, 2)], shapes).run_decompositions(
        dict(decompositions)
    )
