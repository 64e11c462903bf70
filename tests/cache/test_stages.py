"""What goes into the key of a stage, for anyone's backend."""

import functools
import importlib
import multiprocessing
import sys
from pathlib import Path

import pytest
import torch

from e2e import Pipeline, function_case, machine
from e2e.cache import makers, patchers
from e2e.cache.code import Code
from e2e.cache.environment import Environment
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from e2e.isolation.replay import Uncompiled
from e2e_backends.fronts import Fx, Turbine
from e2e_backends.runtimes import Iree, RefBackend
from e2e_backends.torch_export import TorchExport
from tests.gate import toys

MADE = []


class Caching:
    def __init__(self, *flags):
        self._flags = flags

    def compile(self, program):
        MADE[:] = [program.cached("compile", lambda n=n: n) for n in range(2)]
        return Uncompiled(program)


class Another(Caching):
    pass


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return Code(Store.open(tmp_path_factory.mktemp("digests"), 1))


@pytest.fixture
def reused(run, code, tmp_path, monkeypatch):
    """Runs one case on a backend, and gives the stages that came from the cache."""

    @function_case(lambda tu: tu.rand(3).double())
    def Third(x):
        return x / 3

    def stages(backend):
        result = run(backend, cache=cache)
        assert result.outcome == "pass", result.message
        assert ("f64-kept" in result.help) == isinstance(getattr(backend, "front", 0), Turbine)
        return result.cached

    cache = Cache(Store.open(tmp_path / "cache", 1), code, ["iree", "torch_mlir"])
    monkeypatch.chdir(tmp_path)
    return stages


def test_stored_ir_may_be_in_any_of_its_compilers_dialects(run, code, tmp_path):
    @function_case(lambda tu: tu.rand(3))
    def Scan(x):
        return x.cumprod(0)

    cache = Cache(Store.open(tmp_path / "cache", 1), code, ["iree", "torch_mlir"])
    run(Pipeline(Fx("linalg"), RefBackend())(["--cse"]), cache=cache)
    result = run(Pipeline(Fx("linalg"), RefBackend())(), cache=cache)
    assert (result.outcome, result.cached) == ("pass", ["export", "import"])


def test_configurations_of_one_front_export_and_import_once(reused):
    assert reused(Pipeline(Fx("linalg"), RefBackend())()) == []
    assert reused(Pipeline(Fx("linalg"), RefBackend())(["--cse"])) == ["export", "import"]
    assert reused(Pipeline(Fx("linalg"), Iree())()) == ["export", "import"]
    assert reused(Pipeline(Fx("torch"), Iree())()) == ["export"]

    assert reused(Pipeline(Turbine(), Iree())()) == []
    assert reused(Pipeline(Turbine(), Iree())(["--iree-opt-level=O2"])) == ["import"]
    assert reused(Pipeline(Turbine(), Iree())()) == ["compile", "import"]


def test_the_class_the_flags_and_the_cpu_count(reused, monkeypatch):
    assert [reused(Caching()), reused(Caching()), MADE] == [[], ["compile"], [0, 1]]
    assert [reused(Another()), reused(Caching("-O2"))] == [[], []]
    assert machine.cpu_facts()
    monkeypatch.setattr(machine, "cpu_facts", lambda: {"model name": "another"})
    assert reused(Caching()) == []


@pytest.mark.parametrize(
    ("file", "flag"),
    [
        ("a.bc", "--link=a.bc"),
        ("my lib.bc", "--link=my lib.bc"),
        ("a.bc", "--link=b.bc,a.bc"),
        ("a.mlir", "--pass{path=a.mlir debug=1}"),
        ("a.mlir", "--library=a.mlir@main"),
        ("a.bc", "-La.bc"),
        ("a.bc", Path("a.bc")),
    ],
)
def test_a_file_that_a_flag_names_counts_by_its_content(reused, file, flag):
    Path(file).write_text("one")
    assert [reused(Caching(flag)), reused(Caching(flag))] == [[], ["compile"]]
    Path(file).write_text("two")
    assert reused(Caching(flag)) == []


@pytest.mark.parametrize("flag", ["--search=cache", lambda: None])
def test_what_cannot_be_told_apart_is_not_cached(reused, flag):
    assert [reused(Caching(flag)), reused(Caching(flag))] == [[], []]


def test_a_file_that_is_named_inside_another_counts(reused):
    toys.write(Path(), {"spec/a.mlir": '// b\ninclude "my b.inc"', "spec/my b.inc": "use=c.bc"})
    Path("c.bc").write_bytes(b"\0one")
    backend = Caching("--spec=spec/a.mlir")
    assert [reused(backend), reused(backend)] == [[], ["compile"]]
    Path("c.bc").write_bytes(b"\0two")
    assert reused(backend) == []

    toys.write(Path(), {"spec/a.mlir": "search many", **{f"many/{n}": "" for n in range(300)}})
    assert [reused(backend), reused(backend)] == [[], []]


def test_a_file_that_a_backends_source_names_counts(monkeypatch, tmp_path):
    source = f"from {__name__} import Caching\nclass Loose(Caching): RULES = 'rules.txt'"
    toys.write(tmp_path, {"own/loose_backend.py": source, "own/rules.txt": "one"})
    monkeypatch.syspath_prepend(tmp_path / "own")
    backend = importlib.import_module("loose_backend").Loose()
    before = makers.describe(backend)
    (tmp_path / "own/rules.txt").write_text("two")
    after = makers.describe(backend)
    del sys.modules["loose_backend"]
    assert before and after and before != after


def test_the_environment_counts_but_for_what_a_terminal_sets(reused, monkeypatch):
    assert reused(Caching()) == []
    monkeypatch.setenv("TMUX_PANE", "another")
    assert reused(Caching()) == ["compile"]
    monkeypatch.setenv("MY_COMPILER_OPTIONS", "-O3")
    assert [reused(Caching()), reused(Caching())] == [[], ["compile"]]


@pytest.mark.parametrize("value", ["--rules=rules/a.txt", "rules"])
def test_what_a_variable_names_counts(tmp_path, monkeypatch, value):
    monkeypatch.chdir(toys.write(tmp_path, {"rules/a.txt": "one"}))
    monkeypatch.setenv("MY_COMPILER_OPTIONS", value)
    before = Environment().digest()
    assert Environment().digest() == before
    Path("rules/a.txt").write_text("another")
    assert Environment().digest() != before


def test_a_worker_leaves_what_patches_pytorch_to_those_that_replace_it(monkeypatch):
    scans = patchers.Scans()
    monkeypatch.setattr(patchers, "patchers", lambda: {"first"})
    worker = multiprocessing.get_context("fork").Process(target=scans.after, args=["backend"])
    worker.start()
    worker.join()
    monkeypatch.setattr(patchers, "patchers", lambda: {"second"})
    assert scans.after("backend") == {"first"}
    assert scans.after("another") == {"first", "second"}


def test_a_compiler_that_patches_pytorch_counts_for_exports(reused, monkeypatch):
    backends = [TorchExport() for _ in range(3)]
    assert [reused(backends[0]), reused(backends[1])] == [[], ["export"]]
    theirs = {"__name__": "torch_mlir.patches", "export": torch.export.export}
    exec("def patched(*args, **options): return export(*args, **options)", theirs)
    monkeypatch.setattr(
        torch.export, "export", functools.wraps(theirs["export"])(theirs["patched"])
    )
    assert reused(backends[2]) == []
