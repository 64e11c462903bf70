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
