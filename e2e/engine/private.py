"""Every use of a private PyTorch API, but for those of shortcuts.py.

tests/engine/test_private.py says when one of them moves.
"""

import contextlib
import copy
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils import _python_dispatch
from torch.utils import _pytree as pytree

DispatchMode = _python_dispatch.TorchDispatchMode
TreeSpec = pytree.TreeSpec
flatten = pytree.tree_flatten
unflatten = pytree.tree_unflatten


def leaf_paths(tree: Any) -> list[str]:
    """Where each leaf of `flatten(tree)` is, as in `[0]['key']`."""
    try:
        return [pytree.keystr(path) for path, _ in pytree.tree_flatten_with_path(tree)[0]]
    except (AttributeError, ValueError):  # An old torch, or a container without key paths.
        leaves, _ = flatten(tree)
        whole = len(leaves) == 1 and leaves[0] is tree
        return [""] if whole else [f"[{index}]" for index in range(len(leaves))]


def write_count(tensor: Tensor) -> int:
    """Goes up with each in-place write, even one that changes no value."""
    return 0 if tensor.is_inference() else tensor._version


def tables(module: nn.Module) -> tuple[dict[str, Any], dict[str, Any]]:
    """A module's own parameters and buffers, open to assignment without any checks."""
    return module._parameters, module._buffers


def recording_views() -> contextlib.AbstractContextManager[Any]:
    """Views made inside remember their operations, where PyTorch would keep only strides."""
    return torch.autograd.grad_mode._force_original_view_tracking(True)


def view_base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def view_maker(view: Tensor) -> Callable[[Tensor], Tensor]:
    """Repeats on another tensor the operations that made `view` from its base."""
    maker: Callable[[Tensor], Tensor] = view._view_func_unsafe
    return maker


def guards_hold(exported: "torch.export.ExportedProgram", tensors: Sequence[Tensor]) -> bool:
    """Whether all that export assumed of its inputs' sizes is true of `tensors`."""
    names = set(exported.graph_signature.user_inputs)
    inputs = [n.meta["val"] for n in exported.graph.nodes if n.name in names]
    shapes = inputs[0].fake_mode.shape_env
    return bool(shapes.evaluate_guards_for_args(inputs, tensors, ignore_static=False))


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
    function: Callable[..., Any], examples: Sequence[Tensor], dynamic: Sequence[Sequence[int]]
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
    with contextlib.ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("torch.optim.") and hasattr(module, "_get_value"):
                stack.enter_context(mock.patch.object(module, "_get_value", lambda value: value))
        yield


def test_database(name: str) -> Sequence[Any]:
    """`op_db`, `module_db` or `optim_db`."""
    homes = {"op_db": "methods_invocations", "module_db": "modules", "optim_db": "optimizers"}
    # Importing them forbids later changes to `torch.backends`, which export makes.
    with mock.patch.object(torch.backends, "disable_global_flags", lambda: None):
        home = importlib.import_module(f"torch.testing._internal.common_{homes[name]}")
    # It makes a random operator look repeatable, by reseeding around each call.
    vars(home)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)
    entries: Sequence[Any] = getattr(home, name)
    return entries
