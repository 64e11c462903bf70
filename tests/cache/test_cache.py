"""What must, and what need not, give a fresh result. Each run is a new process, as a user's is."""

import importlib.util
import shutil
from pathlib import Path

import pytest

from tests.as_user import e2e, results_in, write

CASES = """
    import pathlib, torch
    from e2e import function_case
    from helpers.scale import scale

    @function_case(lambda tu: tu.rand(3))
    def Helped(x):
        return scale(x)

    @function_case(lambda tu: tu.rand(3))
    def FromFile(x):
        return x * float(pathlib.Path("factor.txt").read_text())
"""
HELPER = "import torch\n\ndef scale(x):\n    return x * {}\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's cases, and a torch-mlir whose Python files can be edited."""
    folder = tmp_path_factory.mktemp("project")
    (installed,) = importlib.util.find_spec("torch_mlir").submodule_search_locations

    def copy(source, target):
        if source.endswith(".py"):
            shutil.copy(source, target)
        else:
            Path(target).symlink_to(source)

    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(installed, folder / "site/torch_mlir", copy_function=copy, ignore=ignored)
    write(folder / "mine.py", CASES)
    write(folder / "helpers/__init__.py", "")
    write(folder / "helpers/scale.py", HELPER.format(2))
    write(folder / "factor.txt", "2")
    return folder


def states(project, *options):
    """For each case, its outcome and what came from the cache."""
    options = ["--backend=refbackend", "--cache-dir=cache", "--results=r.jsonl", *options]
    status, printed = e2e(project, "run", "mine.py", *options)
    assert status in (0, 1), printed
    results = results_in(project / "r.jsonl").values()
    assert not any(result.verdict == "flaky" for result in results)
    return {result.case: (result.outcome, *result.cached) for result in results}


def test_each_kind_of_edit_reaches_the_result(project):
    fresh, reused = ("pass",), ("pass", "compile", "export", "import")
    assert states(project) == {"Helped": fresh, "FromFile": fresh}
    assert states(project, "--no-cache") == {"Helped": fresh, "FromFile": fresh}

    write(project / "factor.txt", "3")
    assert states(project) == {"Helped": reused, "FromFile": fresh}

    # A bug in one file of the compiler: exports still hold, and artifacts do not.
    importer = project / "site/torch_mlir/extras/fx_importer.py"
    original = importer.read_text()
    importer.write_text(original + "\n# edited\n")
    assert states(project) == {"Helped": ("pass", "export"), "FromFile": ("pass", "export")}

    # Eager runs the same operations as before, so only the file can tell.
    write(
        project / "helpers/scale.py", HELPER.format("(5 if torch.compiler.is_exporting() else 2)")
    )
    assert states(project)["Helped"] == ("mismatch",)


CASE_FILE = """
    import importlib, torch
    from e2e import function_case
    {imports}
    FACTOR = 2

    @function_case(lambda tu: tu.rand(3))
    def {name}(x):
        return x * ({factor} if torch.compiler.is_exporting() else 2)
"""
DEPENDENTS = {
    "Edited": ("", "FACTOR"),
    "Importing": ("from .edited import (\n        FACTOR as THEIRS,\n    )", "THEIRS"),
    "Indirect": ("from suite import importing", "importing.THEIRS"),
    "Late": ("", "importlib.import_module('suite.edited').FACTOR"),
}


def test_editing_a_case_file_renews_just_the_cases_that_depend_on_it(tmp_path):
    def run():
        options = ["--backend=torch-export", "--cache-dir=cache", "--results=r.jsonl"]
        e2e(tmp_path, "run", "suite", "loose.py", *options)
        return {r.case: (r.outcome, *r.cached) for r in results_in(tmp_path / "r.jsonl").values()}

    write(tmp_path / "suite/__init__.py", "")
    for name, (imports, factor) in {**DEPENDENTS, "Apart": ("", "FACTOR")}.items():
        source = CASE_FILE.format(name=name, imports=imports, factor=factor)
        write(tmp_path / f"suite/{name.lower()}.py", source)
    write(tmp_path / "loose.py", CASE_FILE.format(name="Loose", imports="", factor=2))
    assert run() == dict.fromkeys([*DEPENDENTS, "Apart", "Loose"], ("pass",))

    edited = tmp_path / "suite/edited.py"
    edited.write_text(edited.read_text().replace("FACTOR = 2", "FACTOR = 50"))
    kept = dict.fromkeys(["Apart", "Loose"], ("pass", "export"))
    assert run() == dict.fromkeys(DEPENDENTS, ("mismatch",)) | kept
