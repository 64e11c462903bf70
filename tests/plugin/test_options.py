"""An option of a run is honoured or refused."""

import os
import subprocess
import sys

import pytest

from tests.as_user import e2e, results_in, write

CASE = """
    import pytest
    from e2e import function_case

    @{mark}
    @function_case(lambda tu: tu.rand(2))
    def {name}(x):
        return x + 1
"""


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--checkpoints", "--checkpoints needs --tier full"),
        ("--runxfail", "--runxfail would show known failures as passes"),
        ("--trace", "--trace cannot step through a case"),
        ("--results=", "--results: the path is empty"),
        ("--expectations=", "--expectations: the path is empty"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, option, message):
    status, printed = e2e(tmp_path, "run", option)
    assert (status in (2, 4), message in printed, "Traceback" in printed) == (True, True, False)


def test_a_pytest_run_without_cases_refuses_the_options_for_cases(tmp_path, capsys):
    file = write(tmp_path / "test_plain.py", "def test_plain(): ...")
    arguments = ["-p", "e2e.plugin", "-c", os.devnull, f"--rootdir={tmp_path}", str(file)]
    assert pytest.main([*arguments, "--backend=refbackend"]) == pytest.ExitCode.USAGE_ERROR
    assert "--backend is for cases, and this run names none" in capsys.readouterr().err


def test_marks_and_ignored_paths_select_cases(tmp_path):
    for file, mark in {
        "kept": "pytest.mark.skipif(\"sys.platform == 'no such'\")",
        "slow": "pytest.mark.slow",
        "old/ignored": "pytest.mark.xfail",
        "draft_1": "pytest.mark.xfail",
    }.items():
        write(tmp_path / f"cases/{file}.py", CASE.format(mark=mark, name=file[-4:]))
    chosen = ["--ignore=cases/old", "--ignore-glob=*/draft_*", "-m", "not slow"]
    status, printed = e2e(tmp_path, "run", "cases", "--backend=torch-export", "--no-cache", *chosen)
    assert (status, "1 passed, 1 deselected" in printed) == (0, True), printed


def test_workers_of_plain_pytest_take_a_new_results_file_outside_the_checkout(tmp_path, request):
    options = ["-n1", "--case=ShiftColumns_basic", "--backend=torch-export", "--no-cache"]
    command = [sys.executable, "-m", "pytest", *options, "--results", tmp_path / "run.jsonl"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    subprocess.run(command, cwd=request.config.rootpath, env=variables, check=True)
    assert list(results_in(tmp_path / "run.jsonl")) == [("ShiftColumns_basic", "torch-export")]
