import shutil
from pathlib import Path

import pytest

from tests.workflows.actions import Service, git
from tests.workflows.index import TORCH_CPU, Index, installed

ROOT = Path(__file__).parents[2]
_FOLDERS = (".github", "backends", "e2e", "tests")
_FILES = ("conftest.py", "constraints.txt", "dailies.txt", "pyproject.toml", "README.md")
# Three cases of the smoke tier. One of them adds, and so meets the planted bug.
_FEW_CASES = ("inplace/aliases.py", "inplace/overlap.py")


def pytest_addoption(parser):
    parser.addoption("--whole-smoke", action="store_true", help="run the workflows on all of it")


@pytest.fixture
def github(tmp_path, request):
    """Gives a service with this project, after `changes` to the text of a workflow."""
    index, remote = Index(tmp_path / "index"), tmp_path / "remote"
    for name in ("torch", "torchvision"):
        index.release(TORCH_CPU, name, f"{installed(name)}+cpu")

    def service(workflow, changes, cases=_FEW_CASES):
        for folder in _FOLDERS:
            shutil.copytree(ROOT / folder, remote / folder, ignore=shutil.ignore_patterns("*.pyc"))
        for file in _FILES:
            shutil.copy(ROOT / file, remote)
        if not request.config.getoption("whole_smoke", False):
            for file in (remote / "e2e/cases").glob("*/[!_]*.py"):
                if not any(map(file.match, cases)):
                    file.unlink()
        git(remote, "init", "--initial-branch=main")
        made = Service(tmp_path / "service", remote, index)
        made.change("dailies.txt", {"https://": index.url})
        made.change(f".github/workflows/{workflow}", {**changes, "https://": index.url})
        return made

    yield service
    index.server.shutdown()
    shutil.rmtree(tmp_path / "index")  # Whole wheels are large.
