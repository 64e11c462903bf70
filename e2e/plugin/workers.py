"""`-n auto` starts as many workers as any other command would."""

import os

import pytest

from e2e.config import load_config
from e2e.errors import UserError
from e2e.isolation import memory


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None  # xdist's own hook reads it.
    try:
        return memory.workers_that_fit(load_config(config.invocation_params.dir).memory_limit_gb)
    except UserError:
        return None  # It is reported with the other settings.
