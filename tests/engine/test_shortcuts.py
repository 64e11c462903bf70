"""Speed never changes what is tested."""

import dataclasses
import re

import pytest

from e2e.engine.cache.code import Code
from e2e.engine.cache.stages import Cache
from e2e.engine.cache.store import Store
from e2e_backends.iree_llvm_cpu import IreeLlvmCpu
from e2e_backends.refbackend import RefBackend
from tests.in_process import catalogue, run_here

NAMES = [
    "MutatedAttribute_basic",
    "BatchNorm2dTrain_basic",
    "DynamicStep_basic",
    "AccumulateRepeats_basic",
    "OwnDropout_scaling",
    "Adam_largeEps",
]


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


@pytest.mark.parametrize("name", NAMES)
def test_torch_mlir_gets_the_same_ir_with_shortcuts_and_from_the_cache(name, tmp_path):
    store = Store.open(tmp_path, 1)
    cache = Cache(store, Code(store), ["torch_mlir", "iree"])
    plain, _ = handed_over(name, tmp_path / "plain", RefBackend(), fast=False)
    fast, result = handed_over(name, tmp_path / "fast", RefBackend(), cache=cache)
    assert fast == plain
    if result.outcome == "pass":
        other = RefBackend(["--cse"])
        loaded, result = handed_over(name, tmp_path / "loaded", other, cache=cache)
        assert (result.cached, loaded) == (["export"], plain)


@pytest.mark.parametrize("name", NAMES[:4])
def test_iree_gets_the_same_ir_with_shortcuts(name, tmp_path):
    plain, slowly = handed_over(name, tmp_path / "plain", IreeLlvmCpu(), fast=False)
    fast, quickly = handed_over(name, tmp_path / "fast", IreeLlvmCpu())
    assert fast == plain
    assert dataclasses.replace(quickly, seconds={}) == dataclasses.replace(slowly, seconds={})
