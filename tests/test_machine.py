import os
import platform
import runpy

import psutil
import pytest

from e2e import machine
from e2e.isolation import memory
from e2e.plugin.workers import pytest_xdist_auto_num_workers
from e2e_backends.runtimes import iree_targets


@pytest.fixture
def mac(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "_CPU_INFO", tmp_path / "none")
    monkeypatch.setattr(machine, "cpu_facts", machine.cpu_facts.__wrapped__)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.delattr(psutil.Process, "cpu_affinity", raising=False)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_a_system_without_proc_or_affinity(mac):
    assert (machine.usable_cores(), machine.cpu_name()) == (os.cpu_count(), "arm64")
    flags = runpy.run_module("e2e_backends.table")["BACKENDS"]["iree-llvm-cpu-o3"]["flags"]
    iree_targets.check_cpu([*flags, "--iree-llvmcpu-target-triple=arm64-apple-darwin"])
    with pytest.raises(ValueError, match="cannot run code for x86-64-v3"):
        iree_targets.check_cpu(["--iree-llvmcpu-target-cpu=x86-64-v3"])


def test_cores_are_logical_and_within_the_affinity(monkeypatch):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0, 1, 4, 5], raising=False)
    assert machine.usable_cores() == 4


def test_auto_starts_a_worker_for_each_of_them(monkeypatch, pytestconfig):
    monkeypatch.delenv("PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    monkeypatch.setattr(memory, "usable_cores", lambda: 1)
    assert pytest_xdist_auto_num_workers(pytestconfig) == 1
