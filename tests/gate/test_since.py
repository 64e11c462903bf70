"""Going back through releases to the first that fails."""

import pytest

from e2e.gate.since import Since, failing_since
from e2e.toolchains.releases import Release, Version, releases_between
from tests.gate import toys
from tests.gate.toys import ending


@pytest.mark.parametrize(("oldest", "exact"), [("pass", True), ("crash", False)])
def test_a_case_is_followed_past_a_gap_until_it_ends_otherwise(
    site, toy_runs, tmp_path, oldest, exact
):
    for version in "235":
        toys.wheel(tmp_path, version)
    toy_runs(lambda version: [ending(oldest if version == "2" else "mismatch")])
    releases = releases_between("toycc", "2", "5", tmp_path)
    releases.insert(2, Release(Version("4"), "", "there is no runtime"))
    assert failing_since("toycc", releases, "toy", ["A"], []) == {"A": Since("toycc", "3", exact)}
