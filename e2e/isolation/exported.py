"""A program that `torch.export.save` has written, as a case."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from e2e.authoring.annotations import annotate_args
from e2e.authoring.case import Case
from e2e.authoring.utils import TestUtils
from e2e.errors import UserError
from e2e.isolation.listing import name_of_model
from e2e.reference.values import snapshot
from e2e.torch_internals import trees

_SECONDS, _CALLS = 600, 2


def case_in(file: Path) -> Case:
    exported = _read(file)
    if exported.example_inputs is None:
        raise UserError(
            f"{file} was saved without example inputs, so there is nothing to call it on"
        )
    leaves, structure = trees.flatten(_in_order(exported))
    placeholders = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    specs = (s for s in exported.graph_signature.input_specs if s.kind.name == "USER_INPUT")
    values = [placeholders[spec.arg.name].meta.get("val") for spec in specs]
    sizes = _declaring(exported.range_constraints)
    annotations = [
        (list(map(sizes, value.shape)), value.dtype, True) if isinstance(value, Tensor) else None
        for value in values
    ]

    class Exported(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = _read(file).module()

        @annotate_args([None, *annotations])
        def forward(self, *inputs: Any) -> Any:
            args, kwargs = trees.unflatten(inputs, structure)
            return self.model(*args, **kwargs)

    def scenario(module: Any, tu: TestUtils) -> None:
        for _ in range(_CALLS):  # The second sees the state that the first has left.
            module(*map(snapshot, leaves))

    description = f"# {file.name}, of {len(exported.graph.nodes):,} nodes, on its example inputs\n"
    return Case(
        name_of_model(file), Exported, scenario, case_in, _SECONDS, "smoke", description=description
    )


def _read(file: Path) -> Any:
    if not zipfile.is_zipfile(file):
        raise UserError(f"{file} is no exported program: it is not a whole zip archive")
    try:
        with file.open("rb") as stream:
            return torch.export.load(stream)
    except Exception as error:
        cause = re.sub(r"\s+", " ", str(error))[:300]
        raise UserError(f"{file} is no exported program that this PyTorch reads: {cause}") from None


def _in_order(exported: Any) -> tuple[Any, dict[str, Any]]:
    """The example inputs, with the keywords as the graph has them."""
    args, kwargs = exported.example_inputs
    return args, {name: kwargs[name] for name in exported.call_spec.in_spec.child(1).context}


def _declaring(ranges: Any) -> Callable[[Any], Any]:
    """From a size of the graph to its annotation, with its range and what it is equal to."""
    dims: dict[Any, Any] = {}

    def annotation(size: Any) -> Any:
        if type(size) is int:
            return size
        expression = size.node.expr
        if len(expression.free_symbols) != 1:
            return -1 if expression.free_symbols else int(expression)
        (symbol,) = expression.free_symbols
        offset, factor = expression.subs(symbol, 0), expression.coeff(symbol)
        if symbol not in ranges or expression != factor * symbol + offset:
            return -1
        if symbol not in dims:
            upper = ranges[symbol].upper
            bounds = {
                "min": int(ranges[symbol].lower),
                "max": int(upper) if upper.is_Integer else None,
            }
            dims[symbol] = torch.export.Dim(str(symbol), **bounds)
        dim = dims[symbol] * int(factor) if factor != 1 else dims[symbol]
        return dim + int(offset) if offset else dim

    return annotation
