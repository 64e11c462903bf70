"""The suite can fail: the smoke tier catches each fault planted in a backend that works."""

import pytest

from e2e.cache.code import Code
from e2e.cache.stages import Cache
from e2e.cache.store import Store
from tests.cases.planted import FAULTS, Planted
from tests.in_process import catalogue, run_here


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """Gives the smoke tier's results on a backend one by one, the quickest first."""
    folder = tmp_path_factory.mktemp("planted")
    store = Store.open(folder, 1)
    cache = Cache(store, Code(store), ())
    cases = [case for case, _ in catalogue().values() if case.tier == "smoke"]
    healthy = {case.name: run_here(case, folder, Planted(), cache=cache) for case in cases}
    assert {name for name, result in healthy.items() if result.outcome != "pass"} == set()
    cases.sort(key=lambda case: sum(healthy[case.name].seconds.values()))
    return lambda backend: (run_here(case, folder, backend, cache=cache) for case in cases)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_smoke_tier_reports_a_wrong_answer(smoke, fault):
    assert any(result.outcome == "mismatch" for result in smoke(FAULTS[fault]()))
