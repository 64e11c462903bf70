"""`-n auto` starts no more workers than the memory can hold."""

from collections.abc import Generator

import pytest

from e2e.config import load_config
from e2e.errors import UserError
from e2e.isolation import memory


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    cores = yield
    try:
        chosen = load_config(config.invocation_params.dir).memory_limit_gb
    except UserError:
        return cores  # It is reported with the other settings.
    return min(cores, memory.most_workers(chosen, memory.available_gb()))
