"""Bundles: compiled here, run by a shell and `iree-run-module`, and judged here."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest

from e2e import cli
from e2e.results.file import read_run
from tests.as_user import e2e, write
from tests.recording.builds import REAL

HEAD = """
import torch
from torch import nn
from e2e import function_case, register_test_case


@register_test_case(lambda: nn.BatchNorm1d(3))
def Statistics(module, tu):
    for _ in range(3):
        module(tu.rand(4, 3))


@register_test_case(lambda: nn.Sequential(nn.Linear(4, 4), nn.ReLU()).eval().half())
def Half(module, tu):
    module(tu.rand(2, 4).half())


@function_case(lambda tu: tu.rand(2, 4))
def Wrong(x):
    x[:, 1:] = x[:, :-1].clone()
"""
MORE = """

@function_case(lambda tu: tu.rand(3))
def Refused(x):
    return torch.kron(x, x)


FATES = "Crashes Hangs Fails NotRun Foreign Spoilt CutShort Edited".split()


@function_case(
    lambda tu, size: tu.rand(size) + (size == 17) * 0,
    params={name: {"size": 10 + n} for n, name in enumerate(FATES)},
    timeout_seconds=10,
)
def Plain(x):
    return x + 1
"""
# It tells the tests by the sizes of their arguments.
DEVICE = """
#!/bin/sh
case "$*" in
  *=10xf32=*) kill -SEGV $$ ;;
  *=11xf32=*) exec sleep 600 ;;
  *=12xf32=*) echo "RESOURCE_EXHAUSTED; no memory" >&2; exit 1 ;;
esac
exec "{}" "$@"
"""


def bundled(folder, source, backend):
    write(folder / "mine.py", source)
    status, printed = e2e(folder, "bundle", "mine.py", "--backend", backend, "-o", "out", "-n1")
    assert status == 0, printed
    return folder / "out"


def run_there(bundle, *command):
    return subprocess.run(["sh", bundle / "run.sh", *command], capture_output=True, text=True)


def judged(folder):
    status, printed = e2e(folder, "judge", "out", "--results=r.jsonl")
    assert status == 1, printed
    return read_run(folder / "r.jsonl")


def job_of(bundle, size):
    return next(bundle.glob(f"*/*/{size}xf32_*.bin")).parent


def test_only_what_ran_as_it_was_bundled_can_pass(tmp_path, capsys):
    bundle = bundled(tmp_path, HEAD + MORE, "iree-llvm-cpu")
    assert run_there(bundle, "no-such-tool").returncode == 2
    assert cli.main(["judge", str(bundle), f"--results={tmp_path / 'r.jsonl'}"]) == 2
    assert "it has not been run" in capsys.readouterr().err

    device = write(tmp_path / "device", DEVICE.format(REAL.find("iree-run-module")))
    device.chmod(0o755)
    assert run_there(bundle, device).returncode == 0
    (job_of(bundle, 13) / "ended").unlink()
    ended = job_of(bundle, 14) / "ended"
    ended.write_text(f"0123456789ab/{ended.parent.name} 1 0\n")
    shutil.copy(job_of(bundle, 13) / "module_1.vmfb", job_of(bundle, 15))
    os.truncate(job_of(bundle, 16) / "values_1.out", 8)
    write(tmp_path / "mine.py", HEAD + MORE.replace("17) * 0", "17) * 1"))

    run = judged(tmp_path)
    assert {result.case: result.cause[:2] for result in run.results} == {
        "Statistics": ("pass", None),
        "Half": ("pass", None),
        "Wrong": ("mismatch", "compare"),
        "Refused": ("error", "compile"),
        "Plain_Crashes": ("crash", "run"),
        "Plain_Hangs": ("timeout", "run"),
        "Plain_Fails": ("error", "run"),
    }
    assert not any(result.unjudged for result in run.results)
    causes = {
        "Plain_NotRun": "has not been run",
        "Plain_Foreign": "from another bundle",
        "Plain_Spoilt": "are not those of this bundle",
        "Plain_CutShort": "is cut short",
        "Plain_Edited": "another program or other inputs",
    }
    assert {e.case: causes[e.case] in e.message for e in run.harness_errors} == dict.fromkeys(
        causes, True
    )


def test_code_for_arm_runs_in_an_emulator_with_irees_own_runtime(tmp_path):
    libraries = "/usr/aarch64-linux-gnu"
    if platform.machine() != "x86_64" or not (shutil.which("qemu-aarch64") or os.environ.get("CI")):
        pytest.skip("it needs Debian's qemu-user and libstdc++6-arm64-cross, on x86-64")
    wheel = f"iree-base-runtime=={version('iree-base-runtime')}"
    options = ["-q", "--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]
    subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, "-d", tmp_path, wheel], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        os.chmod(tool := archive.extract("iree/_runtime_libs/iree-run-module", tmp_path), 0o755)  # noqa: PTH101

    # This front hands the state from call to call, in files.
    flags = 'flags = ["--iree-llvmcpu-target-triple=aarch64-unknown-linux-gnu"]'
    write(tmp_path / "pyproject.toml", f'[tool.e2e.backends.arm]\nbase = "linalg-iree"\n{flags}')
    bundle = bundled(tmp_path, HEAD, "arm")
    here = run_there(bundle, REAL.find("iree-run-module"))
    assert (here.returncode, "cannot run the bundle's simplest" in here.stderr) == (2, True)
    assert run_there(bundle, "qemu-aarch64", "-L", libraries, tool).returncode == 0
    run = judged(tmp_path)
    assert [result.outcome for result in run.results] == ["pass", "pass", "mismatch"]
    assert "through qemu-aarch64" in run.header.setups["arm"]["device"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("judge . --results=r.jsonl", "is no finished bundle"),
        ("judge damaged --results=r.jsonl", "bundle.json is damaged"),
        ("bundle --backend=iree-llvm-cpu -o damaged", "damaged is not empty"),
        ("bundle --backend=iree -o new", "unknown backend"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(write(tmp_path / "damaged/bundle.json", "{").parents[1])
    assert cli.main(arguments.split()) == 2
    assert message in capsys.readouterr().err
