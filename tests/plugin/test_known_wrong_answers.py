"""From a wrong answer to its record and back, on a backend that is named by its class."""

import re
import shlex
from dataclasses import replace

import pytest

from e2e.results.changes import Kind, classify
from tests.as_user import e2e, results_in, write

BACKEND = """
    import os
    from e2e import compile_stateless

    class Skewed:
        def __init__(self, flags=()):
            self.factor = float(flags[0]) if flags else 1.002

        def toolchain(self):
            return {"skew": "1.0"}

        def compile(self, program):
            def compile_graph(name, exported):
                program.artifact("skew.ir").write_text("module {}")
                # As if read from stray memory: it differs from one process to the next.
                stray = 3.0 ** (len(os.listdir("seen")) % 2 + 1)
                open(f"seen/{os.getpid()}", "w").close()
                factor = stray if "aten.neg" in str(exported.graph) else self.factor
                return lambda inputs: [r * factor for r in exported.graph_module(*inputs)]

            return compile_stateless(program, compile_graph)
"""
CASES = """
    import torch
    from e2e import function_case

    @function_case(lambda tu: tu.rand(4))
    def Off(x):
        return torch.nn.functional.dropout(x) + 1

    @function_case(lambda tu: tu.rand(4))
    def OffByGarbage(x):
        return -x
"""
KNOWN = """
    [[cause]]
    outcome = "mismatch"
    stage = "compare"
    signature = "output result"
    reason = "It is skewed."
    cases = ["Off", "OffByGarbage"]

    [[cause]]
    outcome = ["crash", "mismatch"]
    versions = { skwe = ">=1" }
    cases = []
"""
NAME = "skew:Skewed"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong") / "ci[x]"
    write(folder / "site/skew.py", BACKEND)
    write(folder / "my [new] cases.py", CASES)
    write(folder / "expectations/skew-Skewed.toml", KNOWN)
    write(folder / "pyproject.toml", f'[tool.e2e.backends.nan]\nbase = "{NAME}"\nflags = ["nan"]')
    (folder / "seen").mkdir()
    return folder


def run(project, backend, *options):
    return e2e(project, "run", ".", f"--backend={backend}", "--no-cache", *options)


@pytest.fixture(scope="module")
def first(project):
    status, printed = run(project, NAME, "--results=first.jsonl")
    assert (status, "2 xfailed" in printed) == (0, True), printed
    assert "added the severity of 2" in e2e(project, "update", "first.jsonl")[1]
    return printed


@pytest.fixture(scope="module")
def worse(project, first):
    status, printed = run(project, "nan", "--results=worse.jsonl", "-n1")
    assert (status, "1 failed, 1 xfailed" in printed) == (1, True), printed
    return printed


def test_a_backend_named_by_its_class_has_artifacts(project, first):
    assert (project / "artifacts/Off/skew-Skewed/skew.ir").exists()


def test_a_range_of_a_package_that_is_not_loaded_is_reported(first):
    assert "a cause with `versions` of skwe does not apply" in first


def test_values_that_differ_between_attempts_are_not_held_to_a_size(project, first):
    assert results_in(project / "first.jsonl")["OffByGarbage", NAME].varies
    text = (project / "expectations/skew-Skewed.toml").read_text()
    assert 'OffByGarbage = { call = 1, kinds = ["values", "non-finite"] }' in text
    assert re.search(r"Off = \{ call = 1, error = 0.00\d+, elements = 4 \}", text)


def test_a_known_wrong_answer_that_gets_worse_fails(project, worse):
    assert "worse:  the wrong answer now has NaN or an infinity" in worse
    assert results_in(project / "worse.jsonl")["Off", "nan"].verdict == "unexpected"


def test_a_failure_names_its_workarounds(worse):
    assert "  workarounds: dropout-masks" in worse


def test_the_rerun_command_runs_one_test_and_is_green_after_an_update(project, worse):
    assert e2e(project, "update", "worse.jsonl")[0] == 0
    assert (project / "expectations/nan.toml").read_text().count("[[cause]]") == 1
    command = shlex.split(worse.partition("rerun:")[2].splitlines()[0])
    status, printed = e2e(project, *command[1:])
    assert (status, "1 deselected, 1 xfailed" in printed) == (0, True), printed


def test_an_answer_that_is_known_to_be_stray_memory_says_so_in_later_results(project, worse):
    assert results_in(project / "worse.jsonl")["OffByGarbage", "nan"].varies


def test_a_result_has_the_outcomes_that_its_expectation_lists(project, first):
    listed = '[[cause]]\noutcome = ["mismatch", "pass"]\ncases = ["Off"]'
    write(project / "either/skew-Skewed.toml", listed)
    run(project, NAME, "--case=Off", "--expectations=either", "--results=either.jsonl")
    either, steady = (results_in(project / f"{f}.jsonl")["Off", NAME] for f in ("either", "first"))
    assert (either.possible_outcomes, steady.possible_outcomes) == (("mismatch", "pass"), ())


def test_a_cause_may_say_that_its_values_vary_and_then_gets_no_severity(project, first):
    stray = KNOWN.replace("reason =", "varies = true\nreason =")
    write(project / "stray/skew-Skewed.toml", stray)
    run(project, NAME, "--case=Off", "--expectations=stray", "--results=stray.jsonl")
    marked, steady = (results_in(project / f"{f}.jsonl")["Off", NAME] for f in ("stray", "first"))
    larger = replace(steady, error=100 * steady.error)
    assert (classify(marked, larger), classify(steady, larger)) == (None, Kind.WORSE_ANSWER)
    assert e2e(project, "update", "stray.jsonl", "--expectations=stray")[0] == 0
    assert "severity" not in (project / "stray/skew-Skewed.toml").read_text()


def test_an_outcome_that_is_listed_twice_excuses_no_worse_answer(project, first):
    twice = KNOWN.replace('outcome = "mismatch"', 'outcome = ["mismatch", "mismatch"]')
    write(project / "twice/skew-Skewed.toml", twice)
    run(project, NAME, "--case=Off", "--expectations=twice", "--results=twice.jsonl")
    result = results_in(project / "twice.jsonl")["Off", NAME]
    assert classify(result, replace(result, error=100 * result.error)) is Kind.WORSE_ANSWER
