"""The Python-side settings that a call runs under. Compiled code has them built in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from e2e.authoring.training import TrainingStep
from e2e.reference.values import snapshot


@dataclass(frozen=True)
class Mode:
    training: Sequence[bool]
    """The `training` flag of each module."""
    groups: Sequence[Mapping[str, Any]] = ()
    """The optimizer's settings, which a schedule changes."""
    steps: bool = False
    """Whether the optimizer steps, rather than gradients only adding up."""
    first: bool = False
    """Whether it does so for the first time."""

    @classmethod
    def of(cls, module: nn.Module) -> "Mode":
        training = [each.training for each in module.modules()]
        if not isinstance(module, TrainingStep):
            return cls(training)
        loop = module.loop
        groups = [
            {key: snapshot(value) for key, value in group.items() if key != "params"}
            for group in loop.optimizer.param_groups
        ]
        batch = loop.batches + 1
        return cls(training, groups, batch % loop.accumulate == 0, batch == loop.accumulate)

    def set_training(self, module: nn.Module) -> None:
        for each, training in zip(module.modules(), self.training, strict=False):
            each.training = training
