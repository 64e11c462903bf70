import pytest

from e2e.gate.runner import Runner
from e2e.results.file import write_run
from e2e.results.records import Skip
from tests.gate import toys


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Adds toycc 1.0, and the backend `toy` that loads it, to the current environment."""
    points = "[e2e.backends]\ntoy = toy_backend:Toy\n"
    files = {
        **toys.metadata("toycc", "1.0", toys.compiler("1.0")),
        **toys.metadata("toy_backend", "1", {"toy_backend.py": toys.BACKEND}, entry_points=points),
    }
    monkeypatch.setenv("PYTHONPATH", str(toys.write(tmp_path / "site", files)))
    return tmp_path / "site"


@pytest.fixture
def toy_runs(monkeypatch):
    """Stands in for `e2e run`: a test's function gives the results for the toycc that loaded."""

    def install(results_for):
        def run(runner, title, results, tests, extra):
            records = results_for(runner.inventory.backends["toy"].toolchain["toycc"])
            skips = [record for record in records if isinstance(record, Skip)]
            found = toys.run_of(*(record for record in records if record not in skips), skips=skips)
            write_run(results, found)
            return found

        monkeypatch.setattr(Runner, "_run", run)

    return install
