"""Dynamo's settings, for backends that go through `torch.compile`."""

import contextlib
import sys
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def without_limit() -> Iterator[None]:
    """Past its limit for one function, Dynamo runs it in eager, and every case would pass."""
    config = sys.modules.get("torch._dynamo.config")
    limits = ("recompile_limit", "accumulated_recompile_limit")
    if config is None or not hasattr(config, limits[0]):
        yield
        return
    with config.patch(dict.fromkeys(limits, sys.maxsize)):
        yield


def is_tracing() -> bool:
    """Whether Dynamo is reading this code, which then cannot patch anything."""
    return bool(getattr(torch.compiler, "is_dynamo_compiling", bool)())
