"""PyTorch's databases of operators, modules and optimizers."""

import importlib
from collections.abc import Sequence
from typing import Any
from unittest import mock

import torch


def test_database(name: str) -> Sequence[Any]:
    """`op_db`, `module_db` or `optim_db`."""
    homes = {"op_db": "methods_invocations", "module_db": "modules", "optim_db": "optimizers"}
    # Importing them forbids later changes to `torch.backends`, which export makes.
    with mock.patch.object(torch.backends, "disable_global_flags", lambda: None):
        home = importlib.import_module(f"torch.testing._internal.common_{homes[name]}")
    # It makes a random operator look repeatable, by reseeding around each call.
    vars(home)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)
    entries: Sequence[Any] = getattr(home, name)
    return entries
