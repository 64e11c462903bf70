"""What goes into the key of a stage, for anyone's backend."""

from pathlib import Path

import pytest

from e2e import Pipeline, function_case
from e2e.cache import makers
from e2e.cache.code import Code
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from e2e.isolation.replay import Uncompiled
from e2e_backends.fronts import Fx, Turbine
from e2e_backends.runtimes import Iree, RefBackend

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
    assert makers.host_cpu()
    monkeypatch.setattr(makers, "host_cpu", lambda: ["another"])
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
