"""`pytest.skip` and `pytest.importorskip`, wherever a case's author may write them."""

import json

import pytest

from e2e.results.evidence import Coverage
from e2e.results.file import read_run
from e2e.results.records import Skip
from tests.as_user import e2e, write

CASES = """
    import pytest, torch
    from e2e import function_case, register_test_case

    @function_case(lambda tu: tu.rand(2))
    def Runs(x):
        return x + 1

    @function_case(lambda tu: tu.rand(2))
    def InModule(x):
        pytest.skip("not today")

    @register_test_case(module_factory=lambda: pytest.importorskip("absent_library").Model())
    def InFactory(module, tu):
        module(tu.rand(2))

    @register_test_case(module_factory=torch.nn.ReLU)
    def InScenario(module, tu):
        module(tu.rand(2))
        pytest.skip()
"""
OPTIONAL = """
    import pytest
    from e2e import function_case

    @function_case(lambda tu: tu.rand(2))
    def BeforeTheSkip(x):
        return x + 1

    pytest.importorskip("absent_library")
"""
KNOWN = """
    [[cause]]
    outcome = "error"
    stage = "lower"
    signature = "no lowering"
    cases = ["InModule", "BeforeTheSkip"]
"""
RUN = ["run", "--backend=torch-export", "--no-cache", "--results=run.jsonl"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skips")
    write(folder / "cases/mixed.py", CASES)
    write(folder / "cases/optional.py", OPTIONAL)
    write(folder / "cases/needs_optional.py", "import optional")
    write(folder / "expectations/torch-export.toml", KNOWN)
    return folder


@pytest.fixture(scope="module")
def printed(project):
    status, printed = e2e(project, *RUN, "cases", "-rs", "-n1")
    assert status == 0, printed
    return printed


def test_each_is_a_pytest_skip_with_its_reason(printed):
    assert "1 passed, 5 skipped" in printed
    assert "cases/mixed.py:8: not today" in printed
    assert "  cases/optional.py: could not import 'absent_library'" in printed
    assert "names cases that are not in this run's files" not in printed


def test_a_skip_is_stored_and_is_no_result(project, printed):
    run = read_run(project / "run.jsonl")
    assert [result.case for result in run.results] == ["Runs"]
    assert Skip("InModule", "torch-export", "not today", "cases/mixed.py") in run.skips
    assert sorted(skip.case or skip.path for skip in run.skips) == [
        *("InFactory", "InModule", "InScenario", "cases/needs_optional.py", "cases/optional.py")
    ]


def test_a_run_with_skips_is_whole(project, printed):
    first, *_, last = map(json.loads, (project / "run.jsonl").read_text().splitlines())
    assert (first["planned"], last["skipped"]) == (4, 3)
    assert Coverage.of(read_run(project / "run.jsonl")).is_fit


def test_update_leaves_a_skipped_case_alone(project, printed):
    assert e2e(project, "update", "run.jsonl")[0] == 0
    assert (
        '["InModule", "BeforeTheSkip"]' in (project / "expectations/torch-export.toml").read_text()
    )


def test_a_run_of_a_skipped_file_alone_is_whole_and_empty(tmp_path):
    write(tmp_path / "optional.py", OPTIONAL)
    status, printed = e2e(tmp_path, *RUN, "optional.py")
    run = read_run(tmp_path / "run.jsonl")
    assert (status, run.complete, run.results, len(run.skips)) == (0, True, [], 1), printed


@pytest.mark.parametrize(
    ("case", "file", "message"),
    [
        ("InModule", "mixed.py", "InModule is skipped: not today"),
        ("BeforeTheSkip", "optional.py", "optional.py is skipped: could not import"),
    ],
)
def test_a_skipped_case_cannot_be_reduced(project, case, file, message):
    options = ["--backend=torch-export", "-o", "reduced"]
    status, printed = e2e(project, "reduce", case, f"cases/{file}", *options)
    assert (status, message in printed, "Traceback" in printed) == (2, True, False), printed
