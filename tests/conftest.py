import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def lab_for():
    """Gives the reducer's lab for a backend's name. All share one import of the compilers."""
    from tests.reduce.trials import shared_labs

    yield from shared_labs()


@pytest.fixture
def cases(monkeypatch):
    """An empty registry."""
    from e2e.authoring import registry

    monkeypatch.setattr(registry, "CASES", {})
    return registry.CASES


@pytest.fixture
def run(cases, tmp_path):
    """Runs the case registered last in this process, by default on `torch-export`."""
    from tests.in_process import run_here

    return lambda backend=None, **options: run_here(
        list(cases.values())[-1], tmp_path, backend, **options
    )
