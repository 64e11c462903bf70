import contextlib
import copy

import pytest

from e2e.config import Config
from e2e.engine.discovery import choose_backends
from e2e.reduce.lab import Lab


@pytest.fixture(scope="session")
def lab_for():
    """A lab without witnesses for any of these backends. They share one import of the compilers."""
    names = ["torch-export", "refbackend", "iree-llvm-cpu", "tosa-iree"]
    first, *others = backends = choose_backends(names, Config())

    def view(name):
        lab = copy.copy(shared)
        lab.backend, lab.witnesses = backends[names.index(name)], []
        return lab

    with contextlib.closing(Lab(first, others, Config())) as shared:
        yield view
