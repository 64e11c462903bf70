"""The drivers, on the real compilers. The smoke tier runs the default two on the catalogue."""

import pytest
import torch

from e2e import Program, function_case
from e2e.authoring.workarounds import Workarounds
from e2e.backend.discovery import available_backends
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.config import Config
from e2e.program.plan import plan
from e2e.reference.trace import record
from tests.in_process import catalogue

COMPILERS = ["refbackend", "iree-llvm-cpu", "linalg-iree", "tosa-iree", "stablehlo-iree"]


def load(name, *flags):
    return available_backends(Config())[name].factory()(flags)


@pytest.mark.parametrize("name", COMPILERS)
def test_the_mutated_attribute_comes_out_of_one_compiled_entry(name, tmp_path):
    case, _ = catalogue()["MutatedAttribute_basic"]
    planned = plan(case, record(case), Workarounds())
    program = Program._of(planned, tmp_path, StageLog(), Stages(planned.workarounds))
    executable = load(name).compile(program)
    readings = []
    for entry, flat in planned.steps:
        executable.call(entry, flat.tensors())
        readings.append(executable.state()["s.attr0"].item())
    assert (readings, len(program.entries)) == ([2, 4, 8], 1)
    assert program.state()["s.attr0"] == 1


@pytest.mark.parametrize("name", COMPILERS)
def test_dtypes_and_strides_cross_both_ways(name, run):
    @function_case(
        lambda tu: (tu.rand(3, 2).t(), tu.randint(4, dtype=torch.int32), tu.rand(4) > 0.5)
    )
    def Crosses(x, n, flags):
        x.mul_(2)
        return x + 1, n + n, ~flags

    result = run(load(name))
    assert result.outcome == "pass", result.message


@pytest.mark.parametrize("name", COMPILERS)
def test_a_refusal_has_its_stage_and_the_ir_so_far(name, run, tmp_path, capfd):
    @function_case(lambda tu: tu.rand(3))
    def NoLowering(x):
        return torch.special.airy_ai(x)

    result = run(load(name), log=lambda: capfd.readouterr().err)
    assert (result.outcome, result.stage) == ("error", "compile" if "llvm" in name else "lower")
    assert "special_airy_ai" in result.signature
    assert list(tmp_path.glob("*.torch.mlir"))


@pytest.mark.parametrize("name", [*COMPILERS, "torch-export"])
def test_an_unknown_flag_is_refused_before_any_case(name):
    with pytest.raises(Exception, match=r"no-such-flag|no compiler"):
        load(name, "--no-such-flag")


@pytest.mark.parametrize("training", [False, True])
def test_undecomposed_operators_reach_the_importer_and_writes_are_kept(run, tmp_path, training):
    @function_case(lambda tu: (tu.rand(4, 3), tu.rand(3, 3), tu.rand(3), tu.rand(3)))
    def Layers(x, weight, mean, variance):
        x = torch.nn.functional.linear(x, weight) @ weight
        return torch.nn.functional.batch_norm(x, mean, variance, training=training)

    result = run(available_backends(Config())["refbackend-undecomposed"].load())
    imported = (tmp_path / "forward_0.torch.mlir").read_text()
    assert "aten.linear" in imported and "aten.matmul" in imported
    assert ("aten.batch_norm" in imported) != training
    assert result.outcome == ("error" if training else "pass"), result.message
