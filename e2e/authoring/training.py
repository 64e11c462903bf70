"""The ordinary eager training loop, as a module that a scenario can call."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


class TrainingStep(nn.Module):
    """`step(*inputs, target)` runs forward, backward and the optimizer, and returns the loss."""

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[..., torch.Tensor],
        optimizer: Callable[[list[nn.Parameter]], Optimizer],
        schedule: Callable[[Optimizer], LRScheduler] | None = None,
        before_step: Callable[[list[nn.Parameter]], object] | None = None,
        accumulate: int = 1,
    ) -> None:
        super().__init__()
        self.model = model
        self.loss = loss
        self.loop = Loop(optimizer(list(model.parameters())), schedule, before_step, accumulate)

    def forward(self, *batch: Any) -> torch.Tensor:
        *inputs, target = batch
        loss = self.loss(self.model(*inputs), target)
        loss.backward()
        self.loop.advance(list(self.model.parameters()), loss.detach())
        return loss.detach()


class Loop:
    """What a training loop keeps on the host: the optimizer, its schedule and the batch count."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedule: Callable[[Optimizer], LRScheduler] | None,
        before_step: Callable[[list[nn.Parameter]], object] | None,
        accumulate: int,
    ) -> None:
        self.optimizer = optimizer
        self.scheduler = schedule(optimizer) if schedule else None
        self.before_step = before_step
        self.accumulate = accumulate
        self.batches = 0
        self._mean_loss = 0.0

    def advance(self, parameters: list[nn.Parameter], loss: torch.Tensor) -> None:
        """Count a batch whose gradients are in, and step if it is time to."""
        self.batches += 1
        needs_loss = self.scheduler is not None and _takes_argument(self.scheduler.step)
        if needs_loss:
            self._mean_loss += loss.item() / self.accumulate
        if self.batches % self.accumulate:
            return
        if self.before_step:
            self.before_step(parameters)
        self.optimizer.step()
        # Gradients that live from call to call are state, and state keeps its tensors.
        self.optimizer.zero_grad(set_to_none=self.accumulate == 1)
        if self.scheduler:
            step: Callable[..., object] = self.scheduler.step
            step(*[self._mean_loss] if needs_loss else [])
            self._mean_loss = 0.0


def _takes_argument(step: Callable[..., Any]) -> bool:
    """As the `step` of `ReduceLROnPlateau` does."""
    parameters = inspect.signature(step).parameters.values()
    return any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
