"""A package's digest sees all that the gate sees."""

import time

import pytest

from e2e.cache.code import Code
from e2e.cache.fingerprint import fingerprint
from e2e.cache.store import Store
from tests.gate import toys

FILES = {"datacc/__init__.py": "", "datacc/rules.mlir": "", "datacc_rules/more.mlir": ""}


@pytest.fixture
def digests(tmp_path, monkeypatch):
    """Installs a compiler. Gives its digests now: the cache's, and the gate's."""
    site = toys.write(tmp_path / "site", toys.metadata("datacc", "1", FILES))
    monkeypatch.syspath_prepend(site)

    def now(changes):
        toys.write(site, changes)
        time.sleep(0.02)  # The clock of files is coarse.
        found = Code(Store.open(tmp_path, 1)).digests(["datacc"])
        return found["datacc"], fingerprint([site / "datacc", site / "datacc_rules"])

    return now


@pytest.mark.parametrize(
    "file",
    ["datacc/rules.mlir", "datacc/include/new.h", "datacc/.hidden", "datacc_rules/more.mlir"],
)
def test_any_file_of_a_distribution_counts(digests, file):
    before, after = digests({}), digests({file: "other"})
    assert set(before).isdisjoint(after)


def test_what_tools_leave_in_a_package_does_not_count(digests):
    left = [".git/index", ".ruff_cache/CACHEDIR.TAG", "env/pyvenv.cfg", "expectations/b.toml"]
    assert digests({}) == digests({f"datacc/{file}": "new" for file in left})
