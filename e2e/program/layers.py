"""The layers of a program: the results of its modules, and of the products between them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from e2e.program.taps import Visit
from e2e.torch_internals import dynamo, trees
from e2e.torch_internals.functions import FunctionMode

_PRODUCTS = frozenset(
    {
        *("linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum"),
        *("conv1d", "conv2d", "conv3d", "convolution", "convolution_backward"),
        *("conv_transpose1d", "conv_transpose2d", "conv_transpose3d"),
        "scaled_dot_product_attention",
    }
)
"""What makes a layer in a program that has no module for it, such as a traced training step."""


class Layers:
    """A layer is named by its module's path, as in `blocks.3.mlp` or `blocks.3: matmul #2`."""

    def __init__(self, root: nn.Module) -> None:
        self._paths = {module: path for path, module in root.named_modules() if path}
        self._hooks: list[Any] = []
        self._visit: Visit | None = None
        self._inside: list[str] = []
        self._counts: dict[str, int] = {}
        self._hook()

    def close(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()

    @contextlib.contextmanager
    def visiting(self, visit: Visit) -> Iterator[None]:
        if not dynamo.is_tracing():  # Last, so that a module's result is what other hooks make it.
            self._hook()
        self._visit, self._inside, self._counts = visit, [], {}
        try:
            with FunctionMode(self._call):
                yield
        finally:
            self._visit = None

    def _hook(self) -> None:
        self.close()
        for module, path in self._paths.items():
            if not isinstance(module, torch.jit.ScriptModule):
                self._hooks += [
                    module.register_forward_pre_hook(self._entering(path)),
                    module.register_forward_hook(self._leaving(path)),
                ]

    def _entering(self, path: str) -> Callable[..., None]:
        return lambda module, args: self._inside.append(path)

    def _leaving(self, path: str) -> Callable[..., None]:
        def hook(module: nn.Module, args: Any, result: Any) -> None:
            self._inside.pop()
            self._found(path, result)

        return hook

    def _call(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = func(*args, **kwargs)
        if (name := getattr(func, "__name__", "").partition(".")[0]) in _PRODUCTS:
            self._found(": ".join([*self._inside[-1:], name.strip("_")]), result, own=False)
        return result

    def _found(self, name: str, result: Any, own: bool = True) -> None:
        count = self._counts[name] = self._counts.get(name, 0) + 1
        name = f"{name} #{count}" if count > 1 else name
        leaves = [leaf for leaf in trees.flatten(result)[0] if isinstance(leaf, Tensor)]
        for position, leaf in enumerate(leaves):
            if self._visit and leaf.is_floating_point():
                self._visit(f"{name}[{position}]" if position else name, leaf, own)
