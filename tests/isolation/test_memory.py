import types

import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2e.isolation import memory
from e2e.plugin import summary
from tests.as_user import write

GB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """60 GB are free, as far as the kernel says."""
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    free = types.SimpleNamespace(available=60 * GB)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: free)
    return lambda files: [write(tmp_path / name, f"{text}\n") for name, text in files.items()]


def test_the_tightest_group_above_counts_and_its_file_cache_is_free(machine):
    machine({"own": "0::/job/step", "job/step/memory.max": "max"})
    assert memory.available_gb() == 60
    machine({"job/memory.max": 16 * GB, "job/memory.current": 5 * GB})
    machine({"job/memory.stat": f"anon {2 * GB}\ninactive_file {3 * GB}"})
    assert memory.available_gb() == 14


def test_a_container_under_version_1_sees_only_its_own_group(machine):
    machine({"own": "5:cpu:/docker/a\n4:memory:/docker/a", "memory/memory.stat": "cache 0"})
    machine({"memory/memory.limit_in_bytes": 8 * GB, "memory/memory.usage_in_bytes": GB})
    assert memory.available_gb() == 7


@given(st.floats(3, 2000), st.integers(1, 256))
def test_the_workers_of_auto_fit_together(available, cores):
    workers = min(cores, memory.most_workers(None, available))
    limit = memory.limit_gb(None, workers, available)
    assert limit >= 2.2
    assert workers * (limit + 0.5) < available
    assert summary.memory(limit, workers, available).startswith("memory: ")


def test_the_users_own_choices_stand_with_a_warning():
    assert memory.limit_gb(None, 4, 15) == 2.9
    assert memory.limit_gb(8, 4, 15) == 8
    assert "may exhaust the 15.0 GB" in summary.memory(8, 4, 15)
    assert "may exhaust" in summary.memory(memory.limit_gb(None, 32, 15), 32, 15)
