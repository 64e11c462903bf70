"""Speed never changes what is tested."""

import dataclasses
import gc
import re
import weakref
from unittest import mock

import pytest
import torch

from e2e import Pipeline, function_case
from e2e.cache.code import Code
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from e2e_backends.fronts import Fx, fx
from e2e_backends.fronts.mlir_context import SharedContext
from e2e_backends.runtimes import RefBackend
from e2e_backends.table import BACKENDS
from tests.in_process import catalogue, run_here

NAMES = [
    "MutatedAttribute_basic",
    "BatchNorm2dTrain_basic",
    "DynamicStep_basic",
    "AccumulateRepeats_basic",
    "OwnDropout_scaling",
    "Adam_largeEps",
]


def backend(name="refbackend", *flags):
    return BACKENDS[name]()(flags)


def handed_over(name, folder, backend, **options):
    """The IR of each stage, and the result."""
    folder.mkdir()
    result = run_here(catalogue()[name][0], folder, backend, **options)
    # Only the locations differ: they number the functions that FX has generated so far.
    texts = {
        file.name: re.sub(r" ?loc\(.*", "", file.read_text()) for file in folder.glob("*.mlir")
    }
    assert texts
    return texts, result


class OtherFx(Fx):
    """The cache gives it the exports of `Fx`, but not what that imported."""


@pytest.mark.parametrize("name", NAMES)
def test_torch_mlir_gets_the_same_ir_with_shortcuts_and_from_the_cache(name, tmp_path):
    store = Store.open(tmp_path, 1)
    cache = Cache(store, Code(store), ["torch_mlir", "iree"])
    plain, _ = handed_over(name, tmp_path / "plain", backend(), fast=False)
    fast, result = handed_over(name, tmp_path / "fast", backend(), cache=cache)
    assert fast == plain
    if result.outcome == "pass":
        other = Pipeline(OtherFx("linalg"), RefBackend())
        loaded, result = handed_over(name, tmp_path / "loaded", other, cache=cache)
        assert ("export" in result.cached, loaded) == (True, plain)


@pytest.mark.parametrize("name", NAMES[:4])
def test_iree_gets_the_same_ir_with_shortcuts(name, tmp_path):
    plain, slowly = handed_over(name, tmp_path / "plain", backend("iree-llvm-cpu"), fast=False)
    fast, quickly = handed_over(name, tmp_path / "fast", backend("iree-llvm-cpu"))
    assert fast == plain
    assert dataclasses.replace(quickly, seconds={}) == dataclasses.replace(slowly, seconds={})


class Watched(RefBackend):
    def __init__(self):
        super().__init__()
        self.contexts, self.engines = [], []

    def compile(self, ir):
        self.contexts.append(ir.module.context)
        return super().compile(ir)

    def load(self, compiled):
        engine = super().load(compiled)
        self.engines.append(weakref.ref(engine))
        return engine


def test_a_shared_context_gives_the_same_ir_as_a_new_one(tmp_path):
    shared = Watched()
    for name in NAMES:
        with mock.patch.object(fx, "_contexts", {"linalg": SharedContext()}):
            new, alone = handed_over(name, tmp_path / f"new {name}", backend())
        used, after_others = handed_over(
            name, tmp_path / f"used {name}", Pipeline(Fx("linalg"), shared)
        )
        assert (used, after_others.cause) == (new, alone.cause)
    assert len(set(shared.contexts)) < len(shared.contexts)


def test_constants_keep_their_names_after_other_programs(run, tmp_path):
    @function_case(lambda tu: tu.rand(3))
    def Constant(x):
        return x * torch.tensor([1.0, 2.0, 3.0])

    shared, texts = backend(), []
    for _ in range(2):
        assert run(shared).outcome == "pass"
        texts.append((tmp_path / "forward_0.torch.mlir").read_text())
    assert "dense_resource" in texts[0]
    assert texts[1] == texts[0]


def test_a_context_is_not_used_after_a_failure():
    shared = SharedContext()
    with shared.lend() as first:
        pass
    with pytest.raises(RuntimeError), shared.lend() as second:
        raise RuntimeError
    with shared.lend() as third:
        assert first is second is not third


def test_compiled_code_is_freed_with_its_case(tmp_path):
    watched = Watched()
    assert (
        handed_over(NAMES[0], tmp_path / "case", Pipeline(Fx("linalg"), watched))[1].outcome
        == "pass"
    )
    gc.collect()
    assert [engine() for engine in watched.engines] == [None]
