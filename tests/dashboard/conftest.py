import pytest

from e2e.dashboard.history import load_history
from e2e.dashboard.site import write_site
from tests.dashboard.runs import write_history


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds the site of some runs, and gives the address of its first page on disk."""

    def build(*runs):
        folder = tmp_path_factory.mktemp("dashboard")
        write_site(load_history([write_history(folder / "history", *runs)]), folder / "site")
        return (folder / "site" / "index.html").as_uri()

    return build
