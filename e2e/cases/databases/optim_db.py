"""Each optimizer of `optim_db` for three steps, with its defaults and with other options."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, Tolerance, training_case
from e2e.torch_internals import databases, trees

from ..training._models import squared_error


def choices(info: Any) -> dict[str, dict[str, Any]]:
    """The database's first settings, and its longest that are all plain numbers and flags."""
    first, *rest = [each.kwargs for each in info.optim_inputs_func(device="cpu")]
    plain = [s for s in rest if not any(isinstance(v, Tensor) for v in trees.flatten(s)[0])]
    return {"basic": first, "options": max(plain, key=len)}


def model() -> nn.Module:
    """A matrix alone, since Muon takes nothing else."""
    return nn.Linear(4, 3, bias=False)


def optimizer(parameters: list[nn.Parameter], info: Any, settings: dict[str, Any]) -> Any:
    if info.step_requires_closure:
        return with_closure(info.optim_cls)(parameters, **{**settings, "max_iter": 1})
    return info.optim_cls(parameters, **settings)


@functools.cache
def with_closure(kind: Any) -> Any:
    """With one iteration a step, the closure is called once, when the gradients are there."""

    def step(self: Any) -> None:
        kind.step(self, lambda: torch.zeros(()))

    return type(kind.__name__, (kind,), {"step": step})


def OptimDb(step: Any, tu: TestUtils) -> None:
    """Every parameter and all of the optimizer's state must follow eager's."""
    for _ in range(3):
        step(tu.rand(5, 4, low=-1), tu.rand(5, 3, low=-1))


def add_optimizer(info: Any) -> None:
    for name, settings in choices(info).items():
        options: dict[str, Any] = {"tier": "full"}
        if info.name == "Muon":
            # Its update is about the rate in size, and an eighth is the ceiling on bf16 rounding.
            atol = settings.get("lr", 1e-3) / 8
            options["tolerance"] = Tolerance(rtol=1e-3, atol=atol, reason="Muon iterates in bf16")
        params = {f"{info.name}_{name}": {"info": info, "settings": settings}}
        register = training_case(
            model, loss=squared_error, optimizer=optimizer, params=params, **options
        )
        register(OptimDb)


for _info in databases.test_database("optim_db"):
    if not _info.only_supports_sparse_grads:
        add_optimizer(_info)
