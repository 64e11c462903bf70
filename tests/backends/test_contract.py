"""What a backend can count on, and what it must keep to."""

import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch

import e2e
from e2e import Pipeline, compile_stateless, function_case
from e2e.backend.discovery import BackendRef, choose_backends
from e2e.cache.code import Code
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from e2e.config import Config
from e2e.errors import HarnessError, UserError
from e2e.isolation.replay import Uncompiled
from e2e_backends.fronts import Fx
from e2e_backends.runtimes import RefBackend
from e2e_backends.torch_export import TorchExport, interpret
from tests.in_process import Altered, catalogue, run_here

CHANGES = {
    "too few": lambda values: values[1:],
    "too many": lambda values: [*values, values[0]],
    "no list": lambda values: values[0],
}


class Stateless:
    def __init__(self, compile_graph):
        self.compile = lambda program: compile_stateless(program, compile_graph)


@pytest.fixture
def two_results(cases):
    @function_case(lambda tu: tu.rand(3))
    def TwoResults(x):
        return x.add_(1) * 2, x * 3


@pytest.mark.parametrize("change", CHANGES)
def test_a_wrong_count_from_compile_graph_is_a_harness_error(run, two_results, change):
    def compile_graph(name, exported):
        return lambda inputs: CHANGES[change](interpret(name, exported)(inputs))

    with pytest.raises(HarnessError, match="forward_0 has 3 results"):
        run(Stateless(compile_graph))


@pytest.mark.parametrize("which", [0, 1], ids=["results", "arguments"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_wrong_count_from_a_runtime_is_a_harness_error(run, two_results, change, which):
    class Careless(RefBackend):
        def load(self, compiled):
            def call(name, arrays, real=super().load(compiled)):  # noqa: B008
                both = list(real(name, arrays))
                both[which] = CHANGES[change](both[which])
                return both

            return call

    with pytest.raises(HarnessError, match=r"Careless (gave \d (results|arguments)|must return)"):
        run(Pipeline(Fx("linalg"), Careless()))


def test_a_slip_in_a_runtimes_own_file_is_no_refusal(run, two_results):
    class Slipping(RefBackend):
        def compile(self, ir):
            return ir.text

    with pytest.raises(HarnessError, match="no attribute 'text'"):
        run(Pipeline(Fx("linalg"), Slipping()))


@pytest.mark.parametrize(
    "name",
    ["MutatedAttribute_basic", "BatchNorm2dTrain_basic", "DynamicStep_basic", "Adam_largeEps"],
)
def test_the_exported_program_is_valid_and_can_be_decomposed_again(name, tmp_path):
    def again(name, exported):
        exported.validate()
        return interpret(name, exported.run_decompositions())

    store = Store.open(tmp_path, 1)
    cache = Cache(store, Code(store), [])
    for cached in ([], ["export"]):
        result = run_here(catalogue()[name][0], tmp_path, Stateless(again), cache=cache)
        assert (result.outcome, result.cached) == ("pass", cached), result.message


def test_plain_torch_compile_compiles_every_case(run):
    """Dynamo runs a code object eagerly, and silently, once it has compiled it eight times."""
    ran = []

    def compiler(graph, examples):
        return lambda *args: (ran.append(graph), graph(*args))[1]

    class Dynamo:
        def compile(self, program):
            self.compiled = {
                e: torch.compile(e.function, backend=compiler) for e in program.entries
            }
            self.state = program.state
            return self

        def call(self, entry, args):
            return self.compiled[entry](*args), args

    for number in range(12):
        names = {"function_case": function_case}
        exec(
            f"@function_case(lambda tu: tu.rand(3))\ndef Case{number}(x):\n return x + {number}",
            names,
        )
        ran.clear()
        result = run(Dynamo())
        assert (result.outcome, len(ran)) == ("pass", 1), (number, result.message)


class Choosy(TorchExport):
    def __init__(self, flags=()):
        self.workarounds = flags

    def compile(self, program):
        self.granted = [program.use_workaround(name) for name in ("f64-kept", "pinned-buffers")]
        return Uncompiled(program)


def test_a_backend_gets_just_the_workarounds_that_it_names(run, two_results):
    backend = Choosy(["f64-kept"])
    assert (run(backend).help, backend.granted) == (["f64-kept"], [True, False])


def test_an_unknown_workaround_is_refused_before_any_case():
    with pytest.raises(UserError, match="no workaround 'f64-keep', only: attribute-as-buffer"):
        BackendRef("choosy", "tests.backends.test_contract:Choosy", "choosy", ["f64-keep"]).load()


def test_parts_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="Fx gives tosa; RefBackend reads linalg"):
        Pipeline(Fx("tosa"), RefBackend())
    with pytest.raises(TypeError, match="needs a Runtime, not <class"):
        Pipeline(Fx("linalg"), RefBackend)


@pytest.mark.parametrize("name", ["mine.py", "mine.py:", "folder/mine:Mine"])
def test_a_backend_by_its_path_needs_a_module_and_a_name(name):
    with pytest.raises(UserError, match=r"as package\.module:Class"):
        choose_backends([name], Config())


def test_a_backend_loads_no_compiler_but_its_own():
    check = """if True:
        import sys
        from e2e.backend.discovery import available_backends
        from e2e.config import Config

        backends = available_backends(Config())
        assert "torch" not in sys.modules
        sys.modules["torch_mlir"] = None  # As if it were not installed.
        for name in ("iree-llvm-cpu", "onnx-iree", "onnx-runtime"):
            assert "torch-mlir" not in backends[name].load().toolchain()

        del sys.modules["torch_mlir"]
        for name in [name for name in sys.modules if name.startswith(("iree", "e2e_backends"))]:
            del sys.modules[name]
        sys.modules["iree"] = None
        assert list(backends["refbackend"].load().toolchain()) == ["torch", "torch-mlir"]
        assert "torch-mlir" in backends["onnx-refbackend"].load().toolchain()
    """
    subprocess.run([sys.executable, "-c", check], check=True)


def test_ruff_bars_the_built_in_backends_from_every_inner_module():
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    banned = settings["tool"]["ruff"]["lint"]["flake8-tidy-imports"]["banned-api"]
    inner = {f"e2e.{module.name}" for module in pkgutil.iter_modules(e2e.__path__)}
    assert inner - {"e2e.__main__"} == set(banned)


class Blind(RefBackend):
    """It works on copies of the arguments, which it cannot read back."""

    def load(self, compiled):
        real = super().load(compiled)
        return lambda name, arrays: (
            real(name, [a.copy() for a in arrays])[0],
            [None] * len(arrays),
        )


def test_what_a_runtime_cannot_observe_is_listed_as_not_judged(tmp_path):
    case, _ = catalogue()["CloneThenAssign_basic"]
    result = run_here(case, tmp_path, Pipeline(Fx("linalg"), Blind())())
    assert [(each.name, each.cause) for each in result.unjudged] == [
        ("x", "not observed"),
        ("v", "not observed"),
    ]
    assert "values were not judged" in result.message


@pytest.mark.parametrize(("returns", "outcome"), [(True, "pass"), (False, "invalid")])
def test_state_that_a_backend_cannot_observe_is_listed_as_not_judged(run, returns, outcome):
    class Counts(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.total = torch.nn.Buffer(torch.zeros(3))

        def forward(self, x):
            self.total += x
            return self.total * 2 if returns else None

    class Closed(Altered):
        def state(self):
            return dict.fromkeys(super().state())

    @e2e.register_test_case(Counts)
    def Twice(module, tu):
        module(tu.rand(3))
        module(tu.rand(3))

    result = run(Closed())
    assert result.outcome == outcome
    assert {(each.name, each.cause) for each in result.unjudged} == {("total", "not observed")}
