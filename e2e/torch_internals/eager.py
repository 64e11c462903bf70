"""What tensors and modules know of themselves, and the hook that sees every operator."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _python_dispatch

DispatchMode = _python_dispatch.TorchDispatchMode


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
