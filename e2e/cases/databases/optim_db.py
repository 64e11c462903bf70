"""Each optimizer of `optim_db` for three steps, with its defaults and with other options."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, Tolerance, training_case
from e2e.engine import private

from ..training._models import squared_error


def choices(info: Any) -> dict[str, dict[str, Any]]:
    """The database's first settings, and its longest that are all plain numbers and flags."""
    first, *rest = [each.kwargs for each in info.optim_inputs_func(device="cpu")]
    plain = [s for s in rest if not any(isinstance(v, Tensor) for v in private.flatten(s)[0])]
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


def rows(muon: bool) -> dict[str, dict[str, Any]]:
    return {
        f"{info.name}_{name}": {"info": info, "settings": settings}
        for info in private.test_database("optim_db")
        for name, settings in choices(info).items()
        if (info.name == "Muon") == muon and not info.only_supports_sparse_grads
    }


SHARED: dict[str, Any] = {"loss": squared_error, "optimizer": optimizer, "tier": "full"}
IN_BF16 = Tolerance(rtol=1e-3, atol=5e-5, reason="Muon computes its update in bf16")


@training_case(model, params=rows(muon=False), **SHARED)
@training_case(model, params=rows(muon=True), tolerance=IN_BF16, **SHARED)
def OptimDb(step: Any, tu: TestUtils) -> None:
    """Every parameter and all of the optimizer's state must follow eager's."""
    for _ in range(3):
        step(tu.rand(5, 4, low=-1), tu.rand(5, 3, low=-1))
