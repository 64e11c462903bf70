"""The Python-side settings that a call runs under. Compiled code has them built in."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from e2e.authoring.training import TrainingStep
from e2e.reference.values import snapshot

_KERNELS: dict[str, Callable[[], bool]] = {
    "MATH": torch.backends.cuda.math_sdp_enabled,
    "FLASH_ATTENTION": torch.backends.cuda.flash_sdp_enabled,
}
"""The CPU's kernels for attention, though PyTorch keeps their switches under `cuda`."""


@dataclass(frozen=True)
class Context:
    """What a scenario has set up around a call."""

    gradients: bool = True
    autocast: torch.dtype | None = None
    default_dtype: torch.dtype = torch.float32
    attention: tuple[str, ...] = tuple(_KERNELS)

    @classmethod
    def now(cls) -> "Context":
        autocast = torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None
        attention = tuple(name for name, enabled in _KERNELS.items() if enabled())
        return cls(torch.is_grad_enabled(), autocast, torch.get_default_dtype(), attention)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if not self.gradients:
                stack.enter_context(torch.no_grad())
            if self.autocast:
                # Its cache would hand one trace the casts that another had made.
                stack.enter_context(torch.autocast("cpu", self.autocast, cache_enabled=False))
            if self.default_dtype is not torch.float32:
                stack.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(self.default_dtype)
            if len(self.attention) < len(_KERNELS):
                kernels = [getattr(nn.attention.SDPBackend, name) for name in self.attention]
                stack.enter_context(nn.attention.sdpa_kernel(kernels))
            yield


@dataclass(frozen=True)
class Mode:
    training: Sequence[bool]
    """The `training` flag of each module."""
    context: Context | None
    """None if the scenario has set up nothing."""
    groups: Sequence[Mapping[str, Any]] = ()
    """The optimizer's settings, which a schedule changes."""
    steps: bool = False
    """Whether the optimizer steps, rather than gradients only adding up."""
    first: bool = False
    """Whether it does so for the first time."""
    trained: Sequence[bool] = ()
    """For each parameter of a training step's model, whether it gets a gradient."""

    @classmethod
    def of(cls, modules: Mapping[str, nn.Module]) -> "Mode":
        training = [each.training for each in modules.values()]
        context = now if (now := Context.now()) != Context() else None
        if not isinstance(root := modules[""], TrainingStep):
            return cls(training, context)
        loop = root.loop
        groups = [
            {key: snapshot(value) for key, value in group.items() if key != "params"}
            for group in loop.groups
        ]
        batch = loop.batches + 1
        steps, first = batch % loop.accumulate == 0, batch == loop.accumulate
        trained = [parameter.requires_grad for parameter in root.model.parameters()]
        return cls(training, context, groups, steps, first, trained)

    def set_training(self, modules: Mapping[str, nn.Module]) -> None:
        for each, training in zip(modules.values(), self.training, strict=False):
            each.training = training
