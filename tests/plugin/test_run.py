"""`e2e run` on a user's own cases and a third party's backend, outside the checkout."""

import json
from xml.etree import ElementTree

import pytest

from tests.as_user import e2e, install_backends, results_in, write

BACKEND = """
    import os, sys
    from pathlib import Path

    from e2e import compile_stateless

    class Theirs:
        def __init__(self, flags=()):
            self.offset = sum(map(float, flags))

        def toolchain(self):
            return {"their-compiler": "2.0"}

        def compile(self, program):
            def compile_graph(name, exported):
                program.artifact("their.ir").write_text("module {}")
                text = str(exported.graph)
                if "aten.sin" in text:
                    print("error: no sine here", file=sys.stderr)
                    raise RuntimeError("See diagnostics")
                if "aten.cos" in text and not Path("seen").exists():
                    Path("seen").touch()
                    os.abort()
                if "aten.tan" in text:
                    return self.typo
                offset = self.offset + ("aten.neg" in text)
                return lambda inputs: [r + offset for r in exported.graph_module(*inputs)]

            return compile_stateless(program, compile_graph)
"""
CASES = """
    from e2e import function_case

    METHODS = {"Right": "abs", "Fixed": "abs", "Wrong": "neg", "Refused": "sin", "Known": "sin",
               "Flaky": "cos", "DriverBug": "tan"}

    @function_case(lambda tu: tu.rand(2, 4), params={n: {"f": f} for n, f in METHODS.items()})
    def My(x, f):
        return getattr(x, f)()
"""
EXPECTATIONS = """
    [toolchain]
    their-compiler = "1.0"

    [[cause]]
    outcome = "error"
    stage = "compile"
    signature = "no sine here"
    reason = "Trigonometry comes later."  # Ask next year.
    cases = ["My_Fixed", "My_Gone", "My_Known", "My_Wrong"]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    install_backends(folder, BACKEND, theirs="theirs:Theirs", absent="not_installed:Backend")
    write(folder / "my cases.py", CASES)
    write(folder / "expectations/theirs.toml", EXPECTATIONS)
    write(folder / "pyproject.toml", '[tool.e2e.backends.skewed]\nbase = "theirs"\nflags = ["9"]')
    return folder


def run(project, *options):
    return e2e(project, "run", "my cases.py", "--no-cache", *options)


@pytest.fixture(scope="module")
def first(project):
    options = ["--backend=theirs", "--results=first.jsonl", "--junitxml=junit.xml", "-n2"]
    options.append(write(project / "helpers.py", "SIZE = 4"))
    status, printed = run(project, *options)
    assert status == 1, printed
    return printed


def test_each_result_is_judged_against_the_expectations(project, first):
    results = results_in(project / "first.jsonl").values()
    assert {r.case: (r.outcome, r.verdict) for r in results} == {
        "My_Right": ("pass", "expected"),
        "My_Fixed": ("pass", "unexpected"),
        "My_Wrong": ("mismatch", "unexpected"),
        "My_Refused": ("error", "unexpected"),
        "My_Known": ("error", "expected"),
        "My_Flaky": ("crash", "flaky"),
    }
    assert "4 failed, 1 passed, 1 xfailed, 1 error" in first


def test_the_results_file_is_strict_json_and_whole(project, first):
    lines = (project / "first.jsonl").read_text().splitlines()
    records = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert (records[0]["kind"], records[0]["format"], records[-1]["kind"]) == ("run", 1, "end")
    assert records[0]["toolchain"] == {"their-compiler": "2.0"}
    assert [record["case"] for record in records if record["kind"] == "fault"] == ["My_DriverBug"]


@pytest.mark.parametrize(
    "text",
    [
        "toolchain: their-compiler 2.0",
        "theirs: the expectations were recorded on their-compiler 1.0 (loaded: 2.0)",
        "My_Wrong[theirs]: wrong output after call 1 of 1\n  result f32[2,4]: 8 of 8 values differ",
        "  rerun:  e2e run 'my cases.py' --case My_Wrong --backend theirs",
        "  IR:     artifacts/My_Wrong/theirs/",
        "My_Fixed[theirs]: passes, but is expected to fail",
        "flaky:  first crash at compile: SIGABRT",
        "My_DriverBug[theirs]: harness error",
        "names cases that are not in this run's files: My_Gone",
        "helpers.py registers no case",
        "theirs      2         1      2      1",
    ],
)
def test_the_terminal_says(first, text):
    assert text in first


def test_only_failures_keep_their_ir(project, first):
    assert (project / "artifacts/My_Wrong/theirs/their.ir").exists()
    assert "no sine here" in (project / "artifacts/My_Refused/theirs/stderr.txt").read_text()
    assert not (project / "artifacts/My_Right").exists()


def test_junit_names_each_test(project, first):
    names = {test.get("name") for test in ElementTree.parse(project / "junit.xml").iter("testcase")}
    assert (len(names), "My_Known[theirs]" in names) == (7, True)


def test_after_an_update_the_last_failures_are_expected(project, first):
    write(project / "updated/theirs.toml", EXPECTATIONS)
    assert e2e(project, "update", "first.jsonl", "--expectations=updated")[0] == 0
    assert "# Ask next year." in (project / "updated/theirs.toml").read_text()
    options = ["--backend=theirs", "--expectations=updated", "--artifacts=later"]
    status, printed = run(project, *options, "--lf", "-k", "not DriverBug")
    assert (status, "2 passed" in printed, "2 xfailed" in printed) == (0, True, True), printed


def test_results_are_not_written_over_a_case_file(project):
    status, printed = run(project, "--backend=theirs", "--results", "my cases.py")
    assert (status, "my cases.py is not a results file" in printed) == (4, True)
    assert "def My(" in (project / "my cases.py").read_text()


def test_a_test_can_be_named_as_pytest_prints_it(project):
    test = "my cases.py::My_Right[theirs]"
    status, printed = e2e(
        project, "run", test, "--backend=theirs", "--backend=skewed", "--co", "-q"
    )
    assert (status, [line for line in printed.splitlines() if "::" in line]) == (0, [test]), printed


def test_a_variant_gets_its_flags(project):
    _, printed = run(project, "--backend=skewed", "-k", "My_Right", "--artifacts=later")
    assert "My_Right[skewed]: wrong output" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--backend=refbakend"], "unknown backend 'refbakend'"),
        (["--backend=absent"], "backend absent is not installed"),
        (["--backend=absent", "-n1"], "backend absent is not installed"),
        (["--backend=theirs", "-k", "Nothing"], "no case of the default tier matches -k 'Nothing'"),
        (["--backend=theirs", "broken.py"], "broken.py:1: import nowhere"),
        (["--backend=theirs", "twice.py"], "duplicate case name My_Right"),
        (["--backend=theirs", "--expectations=bad"], "theirs.toml:2: not valid TOML"),
        (["--backend=theirs", "--case=My_Rihgt"], "no case My_Rihgt; did you mean My_Right?"),
        (["missing.py"], "no such case file or folder"),
        (["--shard=3/2"], "is not I/N"),
        (["--upstream=site"], "there is no"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(project, options, message):
    write(project / "broken.py", "import nowhere")
    write(project / "twice.py", CASES)
    write(project / "bad/theirs.toml", "format = 1\n[[cause")
    earlier = write(project / "earlier.jsonl", '{"kind": "run", "format": 1}')
    status, printed = run(project, *options, "--results", earlier)
    assert status in (2, 4, 5)
    assert not earlier.read_text() or "--shard=3/2" in options  # That is refused before the start.
    assert message in printed
    assert "Traceback" not in printed
    assert "INTERNALERROR" not in printed
