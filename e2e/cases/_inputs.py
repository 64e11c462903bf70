"""Inputs that many cases share."""

import math

import torch
from torch import Tensor, nn


def ramp(*sizes: int) -> Tensor:
    """0, 1, 2 and so on, so that a value in the wrong place says where it came from."""
    return torch.arange(math.prod(sizes), dtype=torch.float32).reshape(sizes)


def values(*items: float, dtype: torch.dtype | None = None) -> Tensor:
    return torch.tensor(items, dtype=dtype)


def randomised(module: nn.Module) -> nn.Module:
    """Move each normalisation layer's weights and statistics off their defaults.

    Ones and zeros hide faults.
    """
    for layer in module.modules():
        if "Norm" in type(layer).__name__:
            for name, tensor in [*layer.named_parameters(), *layer.named_buffers()]:
                if name in ("weight", "running_var"):
                    nn.init.uniform_(tensor, 0.5, 1.5)
                elif name in ("bias", "running_mean"):
                    nn.init.uniform_(tensor, -0.5, 0.5)
    return module
