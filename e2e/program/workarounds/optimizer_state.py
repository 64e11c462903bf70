"""An optimizer's state before its first step, which PyTorch creates only during that step."""

import copy
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from e2e.reference.values import identical, snapshot

State = dict[Tensor, dict[str, Any]]


class _FirstValues(dict[str, Any]):
    """Remembers what each key held when it was first set."""

    def __init__(self) -> None:
        super().__init__()
        self.first: dict[str, Any] = {}

    def __setitem__(self, key: str, value: Any) -> None:
        self.first.setdefault(key, snapshot(value))
        super().__setitem__(key, value)


def initial_state(optimizer: Optimizer) -> tuple[State, bool]:
    """The state of each parameter, and whether the real first step differs from a step on it.

    It differs for SGD with dampening, which copies its first gradient undamped.
    """
    start = _step_a_copy(optimizer, None, 0.0)[0]
    _, lazily = _step_a_copy(optimizer, None, 0.5)
    _, from_start = _step_a_copy(optimizer, start, 0.5)
    same = len(lazily) == len(from_start) and all(map(identical, lazily, from_start))
    return start, not same


def _step_a_copy(original: Optimizer, start: State | None, fill: float) -> tuple[State, list[Any]]:
    """Step a copy whose parameters and gradients hold `fill`: its first and its last values."""
    optimizer = object.__new__(type(original))
    # Not through its own `__getstate__`, which leaves out attributes that a step may need.
    vars(optimizer).update(copy.deepcopy({k: v for k, v in vars(original).items() if k != "step"}))
    optimizer.state = defaultdict(_FirstValues)
    pairs = list(zip(_parameters(original), _parameters(optimizer), strict=True))
    for source, parameter in pairs:
        parameter.detach().fill_(fill)
        gradient = torch.full_like(parameter, fill)
        sparse = isinstance(original, torch.optim.SparseAdam)
        parameter.grad = gradient.to_sparse() if sparse else gradient
        for key, value in (original.state if start is None else start).get(source, {}).items():
            optimizer.state[parameter][key] = snapshot(value)
    optimizer.step()
    first = {source: optimizer.state[parameter].first for source, parameter in pairs}
    return first, [v for _, p in pairs for v in (p, *optimizer.state[p].values())]


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
