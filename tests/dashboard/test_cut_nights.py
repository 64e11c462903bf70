"""Histories with cut nights, harness errors and changed flags."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from e2e.dashboard.history import load_history
from e2e.gate.report import setup_changes
from e2e.results.changes import Kind
from e2e.results.conditions import Conditions
from e2e.results.diff import diff_runs
from e2e.results.records import Fault, HarnessFailure
from tests.dashboard.runs import crashes, flaky, night, passes, refused, write_history, wrong
from tests.dashboard.strategies import TESTS

ENDINGS = [passes(""), passes(""), refused(""), crashes(""), wrong(""), wrong("", place="b")]
RECORDED = wrong("", known_fault=Fault("known", "It is known."))
FLAKY = [flaky(""), replace(flaky(""), outcome=passes("").outcome, stage=None, signature="")]


@st.composite
def histories(draw, endings=ENDINGS):
    runs = []
    for day in range(1, draw(st.integers(3, 6)) + 1):
        used = {"library": draw(st.sampled_from("12"))}
        results = [
            replace(draw(st.sampled_from(endings)), case=case, backend=backend, used=used)
            for case, backend in TESTS
        ]
        fate = draw(st.sampled_from(["whole", "whole", "cut", "error"])) if day > 1 else "whole"
        errors = [HarnessFailure(*results.pop().key, "ours")] if fate == "error" else []
        kept = draw(st.integers(1, 5)) if fate == "cut" else None
        setups = {"cpu": {"flags": draw(st.sampled_from(["", "-O3"]))}}
        header = {"setups": setups, "backends": {"cpu": ["cc"], "gpu": ["cc"]}}
        header |= {"version": str(day), "complete": fate != "cut", "harness_errors": errors}
        runs.append(night(day, results[:kept], **header))
    return runs


def loaded(runs):
    with tempfile.TemporaryDirectory() as folder:
        return load_history([write_history(Path(folder), *runs)])


@settings(max_examples=150)
@given(histories())
def test_what_the_banner_says_of_two_runs_is_what_diff_says(runs):
    history = loaded(runs)
    for number, past in list(enumerate(history.runs))[1:]:
        by_diff = {c.result.key: c.kind for c in diff_runs(runs[past.base], runs[number]).changes}
        shown = {history.tests[c.test]: c.kind for c in past.changes}
        assert {(c.base, c.run) for c in past.changes} <= {(past.base, number)}
        if not past.coverage.is_fit:  # It lists as earlier what another such run has shown.
            told = {history.tests[c.test] for c in past.standing if c.latest == number}
            by_diff = {t: k for t, k in by_diff.items() if not (t in told and k.is_regression)}
        assert shown == by_diff


def test_a_regression_is_not_new_on_each_cut_night():
    cut = [night(day, [wrong("A")], complete=False) for day in (2, 3, 4)]
    history = loaded([night(1, [passes("A")]), *cut, night(5, [wrong("A")])])
    assert [len(run.regressions) for run in history.runs] == [0, 1, 0, 0, 1]
    assert [len(run.standing) for run in history.runs] == [0, 0, 1, 1, 0]


def test_a_pass_on_a_cut_night_does_not_end_a_regression():
    runs = night(1, [passes("A")]), night(2, [wrong("A")]), night(3, [passes("A")], complete=False)
    last = loaded([*runs, night(4, [wrong("A")])]).runs[-1]
    assert [change.kind for change in last.standing] == [Kind.WRONG_ANSWER]


COUNTS = """() => [...document.querySelectorAll("#causes a, #backends a, #areas a")]
    .filter((a) => a.hash.includes("view=cases") && /^(≠ )?\\d/.test(a.textContent))
    .map((a) => [a.hash, a.textContent.match(/\\d+/)[0]])"""
LISTED = """async (hash) => {
    const view = VIEWS.find(({ name }) => name === "cases");
    const content = await view.render(new URLSearchParams(hash.slice(1)));
    return h("div", {}, content).querySelectorAll("#matrix tbody tr").length;
}"""


@settings(max_examples=6, suppress_health_check=list(HealthCheck))
@given(histories([*ENDINGS, RECORDED, *FLAKY]))
def test_each_count_opens_a_list_of_that_size_and_changes_are_named_as_by_diff(page, build, runs):
    page.goto(build(*runs))
    page.wait_for_selector("#verdict")
    counts = page.evaluate(COUNTS)
    assert counts
    assert [page.evaluate(LISTED, link) for link, _ in counts] == [int(n) for _, n in counts]
    for base, run in itertools.permutations(range(len(runs)), 2):
        shown = page.evaluate("([a, b]) => versionChanges(RUNS[a], RUNS[b])", [base, run])
        named = list(Conditions.of(runs[run]).changes_since(Conditions.of(runs[base])))
        assert list(map(tuple, shown)) == [("cc", str(base + 1), str(run + 1)), *named]
        assert len(list(setup_changes(runs[base], runs[run]))) == len(named)
