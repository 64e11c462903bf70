import gc

import pytest
from hypothesis import settings

from tests.browser import browser, page, tab  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A workflow's file has few tests and long ones, and no worker should be left with it last."""
    items.sort(key=lambda item: item.path.parent.name != "workflows")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """No test reads or fills the user's cache, or the one that every pytest under tox shares."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TOX_ENV_DIR", raising=False)
        yield


@pytest.fixture(autouse=True, scope="module")
def _old_objects_frozen():
    """As in a worker. Each collection would otherwise walk all that earlier tests imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def trials_for():
    """Gives the reducer's trials for a backend's name. All share one import of the compilers."""
    from tests.reduce.trials import shared_trials

    yield from shared_trials()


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


@pytest.fixture
def seen(run):
    """Gives where a planted fault shows in the last case, having seen that it passes without."""
    from tests.in_process import TorchExport, WrongSums

    def places(backend=TorchExport):
        right, wrong = run(backend()), run(WrongSums(backend()))
        assert (right.outcome, right.message) == ("pass", "")
        assert wrong.outcome == "mismatch", wrong.message
        return wrong.signature

    return places


@pytest.fixture
def refusal(run):
    """Gives why the last case is invalid, having seen that it says the same when run again."""
    from tests.in_process import Altered

    def message():
        first, second = run(Altered()), run(Altered())
        assert (first.outcome, first.message) == ("invalid", second.message)
        return first.message

    return message
