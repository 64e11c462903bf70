"""The ONNX backends, on the real exporter, importers and runtimes."""

import importlib.util

import onnx
import pytest
import torch
from torch import nn

from e2e import annotate_args, function_case, register_test_case
from e2e.backend.discovery import listed_in_tables
from e2e.cache.code import Code
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from e2e.errors import UserError
from tests import builds
from tests.as_user import e2e, write
from tests.in_process import catalogue, run_here

BACKENDS = ["onnx-runtime", "onnx-refbackend", "onnx-iree"]


def load(name):
    refs = [*listed_in_tables(), *listed_in_tables("FOR_BLAME")]
    return next(ref for ref in refs if ref.name == name).load()


class Tally(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.last = torch.zeros(3)

    @annotate_args([None, ([-1, 3], torch.float32, True)])
    def forward(self, x):
        self.total.add_(x.mul_(2).sum(0))
        self.last = x[0] * torch.tensor([1.0, 2.0, 3.0])
        return self.total + 1, x.shape[0]


@pytest.fixture
def tally(cases):
    @register_test_case(Tally)
    def Tally_basic(module, tu):
        for rows in (2, 5, 3):
            module(tu.rand(rows, 3))


@pytest.mark.parametrize("name", [*BACKENDS, "onnx-read-back", "onnx-read-back-iree"])
def test_state_and_arguments_come_out_of_one_dynamic_model(name, run, tally, tmp_path):
    result = run(load(name))
    assert (result.outcome, result.calls, result.entries) == ("pass", 3, 1), result.message
    graph = onnx.load(tmp_path / "forward_0.onnx").graph
    assert len(graph.output) == 5
    assert graph.input[-1].type.tensor_type.shape.dim[0].dim_param


def test_a_training_step_is_exported_once_for_all_three(tmp_path):
    backends = list(map(load, BACKENDS))
    for backend in backends:
        backend.toolchain()
    store = Store.open(tmp_path, 1)
    compilers = ["torch_mlir", "iree", "onnx", "onnx_ir", "onnxscript", "onnxruntime"]
    case, cache = catalogue()["Sgd_tinyRate"][0], Cache(store, Code(store), compilers)
    assert run_here(case, tmp_path, backends[0], cache=cache).outcome == "pass"
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(torch.onnx, "export")
        outcomes = [run_here(case, tmp_path, each, cache=cache).outcome for each in backends]
    assert outcomes == ["pass"] * 3


def test_complex_numbers_and_bf16_cross_both_ways(run):
    @function_case(lambda tu: (torch.complex(tu.rand(3), tu.rand(3)), tu.rand(2, 3).bfloat16()))
    def Crosses(z, x):
        return z * z, x.t()

    result = run(load("onnx-runtime"))
    assert result.outcome == "pass", result.message


def test_branches_are_read_back(run):
    @function_case(lambda tu: tu.rand(3))
    def Branches(x):
        return [torch.cond(s > 0, torch.sin, torch.cos, (x,)) for s in (x.sum(), -x.sum())]

    result = run(load("onnx-read-back"))
    assert result.outcome == "pass", result.message


def test_operators_that_a_case_file_imports_are_exported(tmp_path):
    source = """
        import torch
        import torch.ao.quantization.fx._decomposed
        from e2e import function_case

        @function_case(lambda tu: tu.randint(3, high=9).to(torch.int8))
        def Dequantise(x):
            operators = torch.ops.quantized_decomposed
            return operators.dequantize_per_tensor(x, 0.5, 1, -128, 127, torch.int8)
    """
    file = write(tmp_path / "mine.py", source)
    status, printed = e2e(tmp_path, "run", file, "--backend", "onnx-runtime", "--no-cache")
    assert status == 0, printed


def test_the_exporters_refusal_names_the_operator(run):
    @function_case(lambda tu: tu.rand(3))
    def NoFunction(x):
        return torch.special.airy_ai(x)

    result = run(load("onnx-iree"))
    assert (result.outcome, result.stage) == ("error", "export")
    assert result.signature.endswith("no function for aten.special_airy_ai.default")


@pytest.mark.parametrize(
    ("name", "stage"), [("onnx-refbackend", "lower"), ("onnx-iree", "compile")]
)
def test_a_lowerings_refusal_names_the_operator_and_the_line(name, stage, run, capfd):
    @function_case(lambda tu: tu.rand(2, 2))
    def NoLowering(x):
        return torch.while_loop(lambda t: t.sum() > 1, lambda t: (t / 2,), (x,))

    result = run(load(name), log=lambda: capfd.readouterr().err)
    assert (result.outcome, result.stage) == ("error", stage)
    assert result.signature == "failed to legalize operation 'onnx.Loop'"
    assert "return torch.while_loop(" in result.message


@pytest.mark.parametrize("name", BACKENDS)
def test_a_missing_extra_is_one_line(name, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: n != "onnxscript" and find(n))
    with pytest.raises(UserError) as raised:
        load(name)
    assert str(raised.value) == (
        f"backend {name} is not installed: it needs the extra `onnx`: pip install 'torch-e2e[onnx]'"
    )


def test_reduce_blames_the_importer_and_leaves_the_model(tmp_path):
    builds.build(tmp_path / "site", "extras/onnx_importer.py", builds.ONNX_IMPORTER_BUG)
    source = """
        import torch
        from e2e import function_case

        @function_case(lambda tu: -tu.rand(1))
        def Leaky(x):
            return torch.nn.functional.leaky_relu(x, 0.5)
    """
    arguments = ["Leaky", write(tmp_path / "mine.py", source), "--backend", "onnx-refbackend"]
    status, printed = e2e(tmp_path, "reduce", *arguments, "-o", "report")
    assert status == 0, printed
    report = (tmp_path / "report/report.md").read_text()
    assert "torch-mlir's ONNX importer" in printed
    assert "`onnx-read-back` fails the same way" in (tmp_path / "report/details.md").read_text()
    assert "[FAILED] result after call 1" in report
    (model,) = (tmp_path / "report").glob("*.onnx")
    assert [node.op_type for node in onnx.load(model).graph.node] == ["LeakyRelu"]
