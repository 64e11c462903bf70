"""What tensors and modules know of themselves, and the hook that sees every operator."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import _python_dispatch

DispatchMode = _python_dispatch.TorchDispatchMode
HOOKS = (
    "_forward_pre_hooks",
    "_forward_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_backward_pre_hooks",
    "_backward_hooks",
)
"""The attributes in which a module keeps the hooks that run with it."""


def write_count(tensor: Tensor) -> int:
    """Goes up with each in-place write, even one that changes no value."""
    return 0 if tensor.is_inference() else tensor._version


def tables(module: nn.Module) -> tuple[dict[str, Any], dict[str, Any]]:
    """A module's own parameters and buffers, open to assignment without any checks."""
    return module._parameters, module._buffers


def lazy_tensors(module: nn.Module) -> list[Any]:
    """The parameters and buffers that a lazy module has yet to make."""
    return list(filter(is_lazy, [*module.parameters(), *module.buffers()]))


def is_lazy(value: Any) -> bool:
    return isinstance(value, nn.UninitializedParameter | nn.UninitializedBuffer)


def is_wrapper(value: Any) -> bool:
    """Whether it is a subclass of tensor that holds plain ones, as a quantised weight does."""
    return (
        isinstance(value, Tensor) and hasattr(value, "__tensor_flatten__") and not value.is_nested
    )


def unwrap_subclasses(module: nn.Module) -> None:
    """Have it keep the plain tensors of its wrappers, and rebuild those, as export would."""
    if any(map(is_wrapper, [*module.parameters(), *module.buffers()])):
        home = importlib.import_module("torch._functorch._aot_autograd.subclass_parametrization")
        home.unwrap_tensor_subclass_parameters(module)


def children(module: nn.Module) -> dict[str, Any]:
    return module._modules


def global_hooks() -> dict[str, Any]:
    """The tables of the hooks that run around every module."""
    return {name: vars(nn.modules.module)[f"_global{name}"] for name in HOOKS[:2]}


def memory_of(tensor: Tensor) -> StorageWeakRef | None:
    """Equal for tensors that share memory, and for no others as long as it is kept."""
    if tensor.layout is not torch.strided or tensor.is_nested:
        return None
    try:
        return StorageWeakRef(tensor.untyped_storage())
    except RuntimeError:  # A wrapper, such as `vmap` makes, has none.
        return None


def held_by_python(tensor: Tensor, ours: int) -> bool:
    """Whether it has more references than `ours` and that of PyTorch's own C++ side."""
    # This function's parameter and getrefcount's are two more.
    owners: int = getattr(tensor, "_use_count", int)()
    return sys.getrefcount(tensor) > ours + 2 + (owners > 1)


@contextlib.contextmanager
def empty_as_nan() -> Iterator[None]:
    """Fill uninitialised floats with NaN. The public switch would import all of Inductor."""
    before = torch.are_deterministic_algorithms_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before)


def unwatched() -> contextlib.AbstractContextManager[Any]:
    """No mode sees PyTorch's functions inside, which makes them much quicker."""
    watching: contextlib.AbstractContextManager[Any] = torch._C.DisableTorchFunction()
    return watching


def set_aside(mode: torch.overrides.TorchFunctionMode) -> contextlib.AbstractContextManager[Any]:
    """Leave a mode for a while, unless another has been entered since."""
    overrides: Any = torch.overrides
    innermost = overrides._get_current_function_mode() is mode
    return overrides._pop_mode_temporarily() if innermost else contextlib.nullcontext()


def recording_views() -> contextlib.AbstractContextManager[Any]:
    """Views made inside remember their operations, where PyTorch would keep only strides."""
    return torch.autograd.grad_mode._force_original_view_tracking(True)


def view_base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def view_maker(view: Tensor) -> Callable[[Tensor], Tensor]:
    """Repeats on another tensor the operations that made `view` from its base."""
    maker: Callable[[Tensor], Tensor] = view._view_func_unsafe
    return maker
