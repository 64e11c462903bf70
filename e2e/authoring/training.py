"""The ordinary eager training loop, as a module that a scenario can call."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from e2e.errors import InvalidCase
from e2e.torch_internals import trees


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
        self.loop = Loop([optimizer(list(model.parameters()))], schedule, before_step, accumulate)

    def forward(self, *batch: Any) -> torch.Tensor:
        *inputs, target = batch
        loss = self.loss(self.model(*inputs), target)
        loss.backward()
        self.loop.advance(list(self.model.parameters()), loss.detach())
        return loss.detach()


class OwnStep(TrainingStep):
    """`step(*batch)` runs a function of the user's, which takes the optimizers' steps itself."""

    def __init__(
        self,
        model: nn.Module,
        optimizers: Callable[[nn.Module], Sequence[Optimizer]],
        step: Callable[..., Any],
    ) -> None:
        nn.Module.__init__(self)
        self.model, self.step, made = model, step, optimizers(model)
        if not isinstance(made, list | tuple) or not all(isinstance(o, Optimizer) for o in made):
            raise InvalidCase("`optimizers` must give a list of optimizers")
        self.loop = Loop(made, None, None, 1)
        owned = [id(parameter) for group in self.loop.groups for parameter in group["params"]]
        if (
            not owned
            or len(set(owned)) < len(owned)
            or set(owned) - set(map(id, model.parameters()))
        ):
            raise InvalidCase("each optimizer must have parameters of the model, and no other's")

    def forward(self, *batch: Any) -> Any:
        results = self.step(self.model, self.loop.optimizers, *batch)
        self.model.zero_grad()
        self.loop.batches += 1
        return trees.mapped(lambda r: r.detach() if isinstance(r, torch.Tensor) else r, results)


class Loop:
    """What a training loop keeps on the host: the optimizer, its schedule and the batch count."""

    def __init__(
        self,
        optimizers: Sequence[Optimizer],
        schedule: Callable[[Optimizer], LRScheduler] | None,
        before_step: Callable[[list[nn.Parameter]], object] | None,
        accumulate: int,
    ) -> None:
        self.optimizers = optimizers
        self.scheduler = schedule(optimizers[0]) if schedule else None
        self.before_step = before_step
        self.accumulate = accumulate
        self.batches = 0
        self._mean_loss = 0.0

    @property
    def groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    @property
    def state(self) -> dict[torch.Tensor, Any]:
        """Each optimizer's, by parameter."""
        return {p: own for optimizer in self.optimizers for p, own in optimizer.state.items()}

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
        (optimizer,) = self.optimizers
        optimizer.step()
        # Gradients that live from call to call are state, and state keeps its tensors.
        optimizer.zero_grad(set_to_none=self.accumulate == 1)
        if self.scheduler:
            step: Callable[..., object] = self.scheduler.step
            step(*[self._mean_loss] if needs_loss else [])
            self._mean_loss = 0.0


def _takes_argument(step: Callable[..., Any]) -> bool:
    """As the `step` of `ReduceLROnPlateau` does."""
    parameters = inspect.signature(step).parameters.values()
    return any(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
