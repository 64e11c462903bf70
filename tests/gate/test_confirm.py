import itertools
from dataclasses import replace

import pytest

from e2e.errors import UserError
from e2e.gate.confirm import BASE_RERUNS, confirm
from e2e.results.changes import Kind
from e2e.results.diff import diff_runs
from e2e.results.records import Mismatch, Verdict
from tests.gate.toys import ending, run_of

PASS, CRASH = ending(), ending("crash")
SEGV, ABORT = (replace(CRASH, signature=name) for name in ("SIGSEGV", "SIGABRT"))
SELDOM = replace(CRASH, verdict=Verdict.FLAKY, attempts=[CRASH.cause, PASS.cause])
STEADY = ending(case="Steady")


class Side:
    """Gives its endings of case A in turn, and then the last one for ever."""

    def __init__(self, first, *later):
        self.first = run_of(first, STEADY)
        self.later = itertools.chain(later, itertools.repeat([first, *later][-1]))
        self.reruns = 0

    def rerun(self, tests):
        assert set(tests) == {PASS.key}
        self.reruns += 1
        return run_of(next(self.later))


def kinds(base, candidate):
    runs = confirm(base.first, candidate.first, base.rerun, candidate.rerun)
    return [change.kind for change in diff_runs(*runs).changes]


def off_by(error, call=1):
    return ending("mismatch", error=error, mismatches=[Mismatch(call, "output", "result")])


def timed(seconds, cached=()):
    return ending(seconds={"compile": seconds}, cached=cached)


@pytest.mark.parametrize(
    ("base", "candidate", "expected", "reruns"),
    [
        ([PASS], [PASS], [], (0, 0)),
        ([PASS], [CRASH], [Kind.BROKEN], (1, 1)),
        ([CRASH], [PASS], [Kind.FIXED], (1, 1)),
        ([PASS], [CRASH, PASS], [Kind.UNSTEADY], (1 + BASE_RERUNS, 1)),
        ([PASS, PASS, PASS, CRASH], [CRASH, PASS], [Kind.FLAKY], (3, 1)),
        ([CRASH, PASS], [PASS, CRASH], [Kind.FLAKY], (1, 1)),
        ([ending("error")], [CRASH, ending("mismatch")], [Kind.WRONG_ANSWER], (1 + BASE_RERUNS, 1)),
        ([ending("timeout"), PASS], [CRASH], [Kind.NEVER_PASSES], (1, 1)),
        ([SEGV], [ABORT], [], (0, 0)),
        ([PASS], [SEGV, ABORT], [Kind.BROKEN], (1, 1)),
        ([SEGV, SEGV, off_by(1)], [off_by(1)], [Kind.CHANGED], (2, 1)),
        ([off_by(0.002)], [off_by(0.5)], [Kind.WORSE_ANSWER], (1 + BASE_RERUNS, 1)),
        ([off_by(0.002), off_by(0.002), off_by(0.3)], [off_by(0.5)], [], (2, 1)),
        ([off_by(1, call=3), off_by(1)], [off_by(1)], [], (1, 1)),
        ([SELDOM, PASS], [CRASH], [Kind.NEVER_PASSES], (1, 1 + BASE_RERUNS)),
        ([SELDOM, PASS], [CRASH, CRASH, PASS], [Kind.FLAKY], (1, 2)),
        ([timed(1)], [timed(9)], [Kind.SLOWER], (1, 1)),
        ([timed(1)], [timed(9), timed(1)], [], (1, 1)),
        ([timed(1), timed(9)], [timed(9)], [], (1, 1)),
    ],
)
def test_what_counts_after_the_reruns(base, candidate, expected, reruns):
    sides = Side(*base), Side(*candidate)
    assert kinds(*sides) == expected
    assert (sides[0].reruns, sides[1].reruns) == reruns


def test_undefined_behaviour_that_fails_twice_in_a_row_is_no_regression():
    allowed = ending("crash", verdict=Verdict.EXPECTED)
    assert kinds(Side(PASS, PASS, PASS, allowed), Side(allowed)) == [Kind.CHANGED]


def test_a_listed_outcome_that_the_base_never_shows_is_a_regression():
    listed = {"possible_outcomes": ("pass", "crash"), "verdict": Verdict.EXPECTED}
    assert kinds(Side(ending(**listed)), Side(ending("crash", **listed))) == [Kind.BROKEN]


def test_a_compile_that_is_slow_only_after_a_crash_is_not_reported():
    def candidate(tests):
        results = [CRASH] if CRASH.key in tests else []
        after = ending(case="B", seconds={"compile": 9 if results else 1})
        return run_of(*results, *([after] if after.key in tests else []))

    base = run_of(PASS, ending(case="B", seconds={"compile": 1}))
    first = candidate({result.key for result in base.results})
    runs = confirm(base, first, lambda _: base, candidate)
    assert [change.kind for change in diff_runs(*runs).changes] == [Kind.BROKEN]


def test_a_fresh_compile_time_replaces_a_cached_one():
    first = ending(seconds={"compile": 0.01}, cached=["compile"], error=1e-8)
    base = Side(first, ending(seconds={"compile": 2}, error=1e-8))
    candidate = Side(ending(seconds={"compile": 2}, error=1e-6))
    runs = confirm(base.first, candidate.first, base.rerun, candidate.rerun)
    assert (runs[0].results[0].seconds, runs[0].results[0].cached) == ({"compile": 2}, ())
    assert [change.kind for change in diff_runs(*runs).changes] == [Kind.LESS_ACCURATE]


@pytest.mark.parametrize(
    ("again", "cause"),
    [(run_of(PASS, complete=False), "rerun was cut short"), (run_of(STEADY), r"left out A\[toy\]")],
)
def test_a_rerun_that_fails_confirms_nothing(again, cause):
    with pytest.raises(UserError, match=cause):
        confirm(run_of(PASS), run_of(CRASH), lambda _: run_of(PASS), lambda _: again)
