"""Running cases in the test's own process, which is quick, for programs that cannot crash."""

import contextlib
import functools
from unittest import mock

from torch.overrides import TorchFunctionMode

from e2e.authoring import registry
from e2e.isolation import loading
from e2e.isolation.listing import CATALOGUE, case_files
from e2e.isolation.replay import Uncompiled
from e2e.isolation.runner import run_case
from e2e.torch_internals import fast_decomposition
from e2e_backends.torch_export import TorchExport


def run_here(case, folder, backend=None, fast=True, **options):
    if fast:
        fast_decomposition.prove()
    with fast_decomposition.enabled() if fast else contextlib.nullcontext():
        return run_case(case, backend or TorchExport(), folder, **options)


@functools.cache
def catalogue():
    """Every case but those from PyTorch's databases, by name."""
    with mock.patch.object(registry, "CASES", {}):
        files = case_files([CATALOGUE])
        for file in files:
            loading.load(file)
        return {info.name: (registry.CASES[info.name], info) for info in loading.list_cases(files)}


class Altered:
    """PyTorch itself as a backend, with its results passed through a function."""

    def __init__(self, change=lambda results: results):
        self._change = change

    def compile(self, program):
        self._plain = Uncompiled(program)
        return self

    def call(self, entry, args):
        results, after = self._plain.call(entry, args)
        return self._change([result.detach().clone() for result in results]), after

    def state(self):
        return self._plain.state()


def outer_sum(x):
    """What `WrongSums` gets wrong, as IREE 3.14.0 does."""
    n = x.sum(1)
    return n[:, None] + n


class WrongSums(TorchFunctionMode):
    """A backend with a planted fault: what another computes from sums of rows is 1% too large."""

    def __init__(self, backend):
        super().__init__()
        self._backend = backend

    def compile(self, program):
        self._compiled = self._backend.compile(program)
        self.state = self._compiled.state
        return self

    def call(self, entry, args):
        with self:
            return self._compiled.call(entry, args)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        of_rows = func.__name__ in ("sum", "sum.dim_IntList") and args[1:2] in ((1,), ([1],))
        return result * 1.01 if of_rows else result
