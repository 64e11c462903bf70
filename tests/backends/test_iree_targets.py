"""IREE's targets and variants, on the real compiler and real devices."""

import gc
import os
import re
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from e2e import function_case, machine, register_test_case, training_case
from e2e.backend.discovery import available_backends, choose_backends
from e2e.config import Config, Variant
from e2e.errors import UserError
from e2e_backends.runtimes import iree
from tests.as_user import e2e

FORMATS = rb"embedded-elf-\w+|vmvx-bytecode-fb|vulkan-spirv-fb|cuda-nvptx-fb"


def variant(*flags, base="iree-llvm-cpu", **settings):
    return choose_backends(["mine"], Config({"mine": Variant(base, flags, **settings)}))[0]


def built_in(name):
    try:
        return available_backends(Config())[name].load()
    except UserError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def loaded(monkeypatch):
    """The binary and the driver of each module that is loaded."""
    seen, real = [], iree.LoadedModule
    monkeypatch.setattr(iree, "LoadedModule", lambda *given: seen.append(given) or real(*given))
    return seen


class Running(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(5))

    def forward(self, x):
        self.total += x.mul_(2)
        return self.total * 3


@pytest.mark.parametrize(
    ("name", "code", "driver"),
    [
        ("iree-llvm-cpu", b"embedded-elf-", "local-sync"),
        ("iree-llvm-cpu-o3", b"embedded-elf-", "local-task"),
        ("iree-vmvx", b"vmvx-bytecode-fb", "local-sync"),
        ("iree-vulkan", b"vulkan-spirv-fb", "vulkan"),
    ],
)
def test_a_pass_ran_the_targets_own_code_and_no_other(name, code, driver, run, loaded):
    @register_test_case(Running)
    def Twice(module, tu):
        module(tu.rand(5))
        module(tu.rand(5))

    backend = built_in(name)
    result = run(backend)
    assert result.outcome == "pass", result.message
    ((binary, used, _),) = loaded
    assert {found[: len(code)] for found in re.findall(FORMATS, binary)} == {code}
    assert used == backend.setup()["driver"] == driver


def test_reading_the_state_again_and_again_on_vulkan_is_no_false_alarm(run):
    @register_test_case(lambda: torch.nn.BatchNorm1d(4))
    def Statistics(module, tu):
        for _ in range(4):
            module(tu.rand(5, 4))

    result = run(built_in("iree-vulkan"))
    assert result.outcome == "pass", result.message


def test_no_thread_of_a_vulkan_device_outlives_its_case(run):
    @function_case(lambda tu: tu.rand(4))
    def Double(x):
        return x * 2

    assert run(built_in("iree-vulkan")).outcome == "pass"
    gc.collect()
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not [name for name in names if name.startswith("llvmpipe")]


def test_a_target_without_f64_keeps_irees_demotion_of_python_floats(run):
    @training_case(lambda: torch.nn.Linear(2, 1), loss=F.l1_loss, optimizer=torch.optim.Adam)
    def Adam(step, tu):
        step(tu.rand(3, 2), tu.rand(3, 1))

    result = run(built_in("iree-vmvx"))
    assert result.outcome == "pass", result.message
    assert "f64-kept" not in result.help


def test_a_flag_reaches_the_real_compiler(run, tmp_path):
    @function_case(lambda tu: (tu.rand(17, 33), tu.rand(33, 7)))
    def Product(x, w):
        return x @ w

    built_in("iree-llvm-cpu-o3")
    dump = f"--iree-hal-dump-executable-sources-to={tmp_path / 'dump'}"
    assert run(variant(dump, base="iree-llvm-cpu-o3").load()).outcome == "pass"
    sources = "".join(file.read_text() for file in (tmp_path / "dump").iterdir())
    assert 'cpu = "x86-64-v3"' in sources
    assert "iree_encoding.set_encoding" in sources  # Data tiling.


@pytest.mark.parametrize(
    ("ref", "reason"),
    [
        (variant("--iree-hal-target-backends=vmvx"), "contradicts the target llvm-cpu"),
        (variant("-iree-hal-target-backends", "llvm-cpu,vulkan-spirv"), "contradicts"),
        (variant("--iree-hal-target-device=vulkan"), "contradicts"),
        (variant("--iree-hal-target-device=a=local,b=cuda[0]"), "contradicts"),
        (variant("--iree-hal-local-target-device-backends=vmvx"), "contradicts"),
        (variant("--iree-vulkan-target=rdna3"), "contradicts"),
        (variant(base="iree-llvm-cpu-o3", target="vmvx"), "x86-64-v3 contradicts the target vmvx"),
        (variant(target="vulkan-spirv", driver="local-task"), "cannot run code for vulkan-spirv"),
        (variant(driver="vulkan"), "cannot run code for llvm-cpu"),
        (variant("--iree-llvmcpu-target-triple=riscv64-unknown-linux"), "`e2e bundle` compiles"),
        (variant(base="iree-tools", tools="/"), "no program iree-compile in /"),
        (variant("--no-such-flag", base="iree-tools"), "Unknown command line argument"),
        (variant(target="vulcan"), "no target 'vulcan', only .*vulkan-spirv"),
        (variant(target="vulkan-spirv", driver="vulkan://99"), "no device for the driver vulkan"),
        (variant(decompositions="mine"), "turbine, torch-mlir or none, not 'mine'"),
        (variant(base="refbackend", target="cuda"), "has the setting `target`"),
    ],
)
def test_what_would_not_run_the_named_target_is_refused(ref, reason):
    with pytest.raises(UserError, match=f"backend mine cannot start.*{reason}"):
        ref.load()


def test_flags_may_agree_with_the_target():
    flags = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"
    assert variant(*flags).load().setup()["target"] == "llvm-cpu"


def test_a_cpu_below_the_feature_level_is_refused(monkeypatch):
    flags = "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 abm avx bmi1 bmi2 f16c movbe xsave"
    monkeypatch.setattr(machine, "cpu_facts", lambda: {"flags": flags})
    with pytest.raises(UserError, match=r"cannot run code for x86-64-v3: it lacks avx2, fma$"):
        available_backends(Config())["iree-llvm-cpu-o3"].load()


def test_no_device_stops_the_run(tmp_path):
    none = str(tmp_path / "none.json")
    arguments = "run", "--backend=iree-vulkan", "--tier=smoke"
    status, printed = e2e(tmp_path, *arguments, VK_DRIVER_FILES=none, VK_ICD_FILENAMES=none)
    assert status == 4
    assert "there is no device for the driver vulkan" in printed
    assert "Traceback" not in printed


def test_torch_mlirs_table_lowers_what_turbines_leaves(run):
    @function_case(lambda tu: tu.rand(5))
    def Kronecker(x):
        return torch.kron(x, x)

    backend = variant(decompositions="torch-mlir").load()
    assert run(built_in("iree-llvm-cpu")).outcome == "error"
    result = run(backend)
    assert result.outcome == "pass", result.message
    assert "torch-mlir" in backend.toolchain()


def test_a_variant_from_before_a_built_in_of_its_name_is_still_the_users():
    config = Config({"iree-vmvx": Variant("iree-llvm-cpu", ("--iree-opt-level=O1",))})
    (ref,) = choose_backends(["iree-vmvx"], config)
    assert (ref.flags, ref.settings, ref.shipped) == (("--iree-opt-level=O1",), (), False)
