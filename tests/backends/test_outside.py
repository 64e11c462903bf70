"""Backends from outside the source tree, as their authors write and use them."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.as_user import e2e, install_backends, results_in, write

MANUAL = Path(__file__).parents[2] / "docs/backends.md"
# The manual's runtime, with a compiler of its own in front of IREE's.
RUNTIME = (
    re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    .replace("from iree import", "import theircc\nfrom iree import")
    .replace("packages = {", 'packages = {"theircc": "theircc", ')
    .replace("(ir.content,", "(theircc.optimise(ir.content),")
)
COMPILER = "def optimise(text):\n    return text{}\n"
BUG = ".replace(b'arith.subf', b'arith.addf')"
CASES = """
    from e2e import function_case

    @function_case(lambda tu: (tu.rand(3), tu.rand(3)))
    def Subtract(x, y):
        return (x.mul_(2) - y).abs()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    install_backends(folder, RUNTIME, theirs="theirs:backend")
    write(folder / "site/theircc/__init__.py", COMPILER.format(""))
    write(folder / "broken/theircc/__init__.py", COMPILER.format(BUG))
    write(folder / "cases.py", CASES)
    return folder


def test_the_runtime_is_short():
    assert "theircc.optimise" in RUNTIME
    assert len(RUNTIME.splitlines()) < 40


def test_it_shares_its_front_in_the_cache_and_the_gate_blocks_its_bug(project):
    cache = {"XDG_CACHE_HOME": str(project / "cache")}

    def cached(*options):
        options = [*options, "--backend=theirs", "--results=r.jsonl"]
        status, printed = e2e(project, "run", "cases.py", *options, **cache)
        assert status == 0, printed
        return results_in(project / "r.jsonl")["Subtract", "theirs"].cached

    assert cached("--backend=refbackend") == ("export", "import")
    assert cached() == ("compile", "export", "import")

    # The sides share that cache, which must not hand the base's right code to the candidate.
    sides = ["--base=current", "--candidate=broken", "--backend=theirs"]
    status, printed = e2e(project, "gate", *sides, "cases.py", **cache)
    assert (status, "new wrong answer (1)" in printed) == (1, True), printed


def test_it_gets_blame_and_a_script_that_passes_once_it_is_fixed(project):
    def path(*folders):
        return os.pathsep.join(str(project / folder) for folder in folders)

    options = ["Subtract", "cases.py", "--backend=theirs", "-o", "out"]
    status, printed = e2e(project, "reduce", *options, PYTHONPATH=path("broken", "site"))
    assert status == 0, printed
    assert "at fault: Vmvx\n" in printed
    environment = {**os.environ, "PYTHONPATH": path("site")}
    fixed = subprocess.run(["sh", project / "out/run.sh"], env=environment)
    assert fixed.returncode == 0


def test_the_interface_of_the_first_release(tmp_path):
    """`Mine` is from that release's manual, and `Direct` uses each name of its table."""
    source = (Path(__file__).parent / "first_release.py").read_text()
    install_backends(tmp_path, source, mine="theirs:Mine")
    write(tmp_path / "beside.py", source)
    write(tmp_path / "pyproject.toml", '[tool.e2e.backends.flagged]\nbase = "mine"\nflags = ["-O"]')
    backends = ["mine", "flagged", "beside:Direct"]
    cases = ["MutatedAttribute_basic", "BatchNorm2dTrain_basic", "AssignRows_basic"]
    options = [*(f"--backend={b}" for b in backends), *(f"--case={case}" for case in cases)]
    status, printed = e2e(tmp_path, "run", *options, "--results=r.jsonl")
    assert status == 0, printed
    results = results_in(tmp_path / "r.jsonl")
    assert {key: r.outcome for key, r in results.items()} == {
        (case, backend): "pass" for case in cases for backend in backends
    }
    assert "attribute-as-buffer" in results["MutatedAttribute_basic", "beside:Direct"].help
