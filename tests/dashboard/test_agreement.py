"""The page compares any two runs by itself, and must say what `e2e diff` says."""

import itertools
from dataclasses import replace

import pytest

from e2e.dashboard.history import load_history
from e2e.results.diff import Kind, diff_runs
from e2e.results.records import Fault, Mismatch, Outcome, Result, Stage, Verdict
from tests.dashboard.runs import crashes, night, passes, refused, write_history, wrong

COMPARE = """async () => (await compareRuns(RUNS[0], RUNS[1])).changes
    .map(({ item, kind }) => [INDEX.cases[item], kind.name])"""


def endings():
    """Each way of ending, alone and as one of two attempts."""
    both = (Mismatch(1, "output", "a"), Mismatch(1, "output", "b"))
    steady = [
        passes(""),
        refused(""),
        refused("", "another cause"),
        crashes(""),
        wrong("", place="a"),
        wrong("", place="b"),
        Result("", "cpu", Outcome.MISMATCH, Stage.COMPARE, "output a, b", mismatches=both),
        Result("", "cpu", Outcome.MISMATCH, Stage.COMPARE, "no places"),
        Result("", "cpu", Outcome.TIMEOUT, Stage.RUN, "120 s"),
        Result("", "cpu", Outcome.INVALID, Stage.EAGER, "raises"),
    ]
    unsteady = [
        replace(last, verdict=Verdict.FLAKY, attempts=(first.cause, last.cause))
        for first, last in itertools.combinations(steady, 2)
    ]
    return [None, *steady, *unsteady]


def in_python(folder, *runs):
    history = load_history([write_history(folder, *runs)])
    return {history.tests[change.test][0]: change.kind.name for change in history.runs[1].changes}


def test_every_pair_of_endings_is_classified_alike(page, build, tmp_path):
    pairs = list(itertools.product(endings(), repeat=2))
    runs = [
        night(1 + side, [replace(p[side], case=f"C{n}") for n, p in enumerate(pairs) if p[side]])
        for side in (0, 1)
    ]
    expected = {change.result.case: change.kind.name for change in diff_runs(*runs).changes}
    assert set(expected.values()) == {k.name for k in Kind} - {"LESS_ACCURATE", "SLOWER"}
    page.goto(build(*runs))
    assert dict(page.evaluate(COMPARE)) == expected
    # From one night to the next, flakiness that stays exactly as it was is no news.
    same = {f"C{n}" for n, (before, after) in enumerate(pairs) if before == after}
    assert in_python(tmp_path, *runs) == {c: kind for c, kind in expected.items() if c not in same}


@pytest.mark.parametrize(
    ("second", "vanished"),
    [
        ({}, True),
        ({"tier": "full"}, True),
        ({"tier": "smoke"}, False),
        ({"partial": True}, False),
        ({"complete": False}, False),
        ({"planned": 2}, False),
        ({"options": ["--static-shapes"]}, False),
        ({"faults": [Fault("B", "cpu", "a bug of ours")]}, False),
    ],
)
def test_a_case_vanishes_only_from_a_run_that_should_have_it(
    page, build, tmp_path, second, vanished
):
    runs = night(1, [passes("A"), passes("B")]), night(2, [passes("A")], **second)
    expected = {"B": "VANISHED"} if vanished else {}
    page.goto(build(*runs))
    assert dict(page.evaluate(COMPARE)) == expected
    assert in_python(tmp_path, *runs) == expected
