"""Tracing with autograd, and what an exported program knows."""

import contextlib
import copy
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from e2e.torch_internals.patches import as_ours


def guards_hold(
    exported: "torch.export.ExportedProgram",
    tensors: Sequence[Tensor],
    roots: Mapping[str, int] | None = None,
) -> bool:
    """Whether all that export assumed of its inputs' sizes is true of `tensors`.

    `roots` has the value of each named `Dim`, which may be the size of no input.
    """
    names = set(exported.graph_signature.user_inputs)
    inputs = [n.meta["val"] for n in exported.graph.nodes if n.name in names]
    shapes = inputs[0].fake_mode.shape_env
    code = shapes.produce_guards_expression(inputs, ignore_static=False) or "True"
    for name, value in (roots or {}).items():
        code = re.sub(rf"(?<![\w.']){name}(?![\w.'(\[])", str(value), code)
    return bool(shapes.evaluate_guards_expression(code, tensors))


def is_functional(exported: "torch.export.ExportedProgram") -> bool:
    """Whether it is one plain graph that writes to nothing, without having been made so."""

    def writes(node: torch.fx.Node) -> bool:
        if (schema := getattr(node.target, "_schema", None)) is None:
            return isinstance(node.target, torch._ops.HigherOrderOperator)
        given = dict(zip((each.name for each in schema.arguments), node.args, strict=False))
        # The schemas of normalisations keep quiet about their statistics.
        trains = given.get("training") or given.get("use_input_stats")
        return bool(schema.is_mutable or (trains and given.get("running_mean")))

    return not any(map(writes, exported.graph.nodes))


def save_exported(exported: "torch.export.ExportedProgram") -> bytes:
    """`torch.export.save` takes longer, and drops metadata that torch-mlir's importer reads."""
    from torch.fx._graph_pickler import GraphPickler, Options

    exported = copy.copy(exported)
    exported._example_inputs = None
    return GraphPickler.dumps(exported, Options(ops_filter=None))


def load_exported(data: bytes) -> "torch.export.ExportedProgram":
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx._graph_pickler import GraphPickler
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    exported = GraphPickler.loads(data, FakeTensorMode(shape_env=ShapeEnv()))
    assert isinstance(exported, torch.export.ExportedProgram)
    for module in exported.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            module.recompile()
    return exported


def trace_with_autograd(
    function: Callable[..., Any], examples: Sequence[Tensor], dynamic: Sequence[Collection[int]]
) -> torch.fx.GraphModule:
    """The graph of `function`, backward passes included, with the `dynamic` sizes symbolic."""
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental import symbolic_shapes as shapes
    from torch.fx.experimental.proxy_tensor import make_fx

    mode = FakeTensorMode(shape_env=shapes.ShapeEnv(), allow_non_fake_inputs=True)
    kinds = (shapes.DimDynamic.STATIC, shapes.DimDynamic.DYNAMIC)
    fakes = [
        mode.from_tensor(
            tensor,
            symbolic_context=shapes.StatelessSymbolicContext(
                dynamic_sizes=[kinds[dim in dims] for dim in range(tensor.dim())]
            ),
        )
        for tensor, dims in zip(examples, dynamic, strict=True)
    ]
    graph: torch.fx.GraphModule = make_fx(function, tracing_mode="symbolic")(*fakes)
    return graph


@contextlib.contextmanager
def step_counts_as_tensors() -> Iterator[None]:
    """Keep optimizers from calling `.item()` on their step count, as they do outside a compiler."""
    unchanged = as_ours("_get_value", lambda value: value)
    with contextlib.ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("torch.optim.") and hasattr(module, "_get_value"):
                stack.enter_context(mock.patch.object(module, "_get_value", unchanged))
        yield


def is_dim(size: Any) -> bool:
    """Whether it is a `torch.export.Dim`, or a hint such as `Dim.AUTO`."""
    return type(size).__module__ == "torch.export.dynamic_shapes"


def is_named_dim(size: Any) -> bool:
    return is_dim(size) and hasattr(size, "__name__")


def is_static_hint(size: Any) -> bool:
    return is_dim(size) and bool(size == torch.export.Dim.STATIC)


def is_bounded_hint(size: Any) -> bool:
    """As `Dim.AUTO(max=8)` is."""
    bounds = [getattr(size, bound, None) for bound in ("min", "max")]
    return is_dim(size) and not is_named_dim(size) and bounds != [None, None]


def linear_form(dim: Any) -> tuple[Any, int, int]:
    """The root, the factor and the offset of a named `Dim` such as `4 * n + 1`."""
    if not hasattr(dim, "root"):
        return dim, 1, 0
    return dim.root, dim.fn(1) - dim.fn(0), dim.fn(0)


@contextlib.contextmanager
def as_if_exporting() -> Iterator[None]:
    """Code that asks `torch.compiler` is told that it is being exported, though values are real."""
    with mock.patch.multiple(
        torch.compiler, create=True, _is_compiling_flag=True, _is_exporting_flag=True
    ):
        yield
