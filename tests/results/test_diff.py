import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.gate.confirm import fold
from e2e.results.changes import Kind, classify
from e2e.results.diff import diff_runs
from e2e.results.evidence import Decision
from e2e.results.records import (
    HarnessFailure,
    Header,
    Mismatch,
    Outcome,
    Result,
    Run,
    Skip,
    Stage,
    Verdict,
)

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)

PASS = Result("Case", "backend", Outcome.PASS)


def failure(outcome, signature="cause", stage=Stage.COMPILE):
    return Result("Case", "backend", Outcome(outcome), stage, signature, verdict=Verdict.UNEXPECTED)


def wrong(*names, call=1, kind="values", error=None):
    mismatches = [Mismatch(call, "state", name, kind=kind) for name in names]
    result = failure("mismatch", ", ".join(names), Stage.COMPARE)
    return dataclasses.replace(result, mismatches=mismatches, error=error)


def flaky(described, *others):
    attempts = [result.cause for result in (described, *others)]
    return dataclasses.replace(described, attempts=attempts, verdict=Verdict.FLAKY)


def passing(**fields):
    return dataclasses.replace(PASS, **fields)


def either(result, *outcomes):
    return dataclasses.replace(result, possible_outcomes=outcomes or ("pass", "mismatch"))


def run(*results, planned=None, **fields):
    return Run(Header("2026-01-01T00:00:00+00:00", {}, planned=planned), results, **fields)


ERROR, CRASH, TIMEOUT, INVALID = map(failure, ("error", "crash", "timeout", "invalid"))
UNJUDGED = failure("invalid", stage=Stage.COMPARE)
SEGV, ABORT = (failure("crash", text) for text in ("SIGSEGV", "SIGABRT: LLVM ERROR: out of memory"))
ANCHOR = passing(case="Anchor")
SLOW = passing(seconds={"compile": 9})


@pytest.mark.parametrize(
    ("base", "candidate", "kind"),
    [
        *[(r, wrong("a"), Kind.WRONG_ANSWER) for r in (PASS, ERROR, CRASH, TIMEOUT, INVALID)],
        *[(PASS, r, Kind.BROKEN) for r in (ERROR, CRASH, TIMEOUT, INVALID)],
        *[(r, PASS, Kind.FIXED) for r in (wrong("a"), ERROR, CRASH, flaky(CRASH, PASS))],
        (PASS, flaky(CRASH, PASS), Kind.UNSTEADY),
        (PASS, passing(verdict=Verdict.FLAKY), Kind.UNSTEADY),
        (PASS, flaky(CRASH, ERROR), Kind.BROKEN),
        (PASS, flaky(CRASH, wrong("a")), Kind.WRONG_ANSWER),
        (flaky(CRASH, PASS), flaky(wrong("a"), PASS), Kind.WRONG_ANSWER),
        (wrong("a"), wrong("a", "b"), Kind.WRONG_PLACE),
        (wrong("a"), wrong("b"), Kind.WRONG_PLACE),
        (wrong("a"), flaky(wrong("a"), wrong("b")), Kind.WRONG_PLACE),
        (wrong("a"), dataclasses.replace(wrong("a", "b"), signature="a"), Kind.WRONG_PLACE),
        (failure("mismatch", "a"), failure("mismatch", "b"), Kind.WRONG_PLACE),
        (wrong("a", "b"), wrong("a"), Kind.CHANGED),
        (flaky(wrong("a"), wrong("b")), wrong("b"), Kind.CHANGED),
        (wrong("a", call=2), wrong("a", call=1), Kind.WORSE_ANSWER),
        (wrong("a", call=1), wrong("a", call=2), None),
        (wrong("a", error=0.002), wrong("a", error=0.02), Kind.WORSE_ANSWER),
        (wrong("a", error=0.002), wrong("a", error=0.019), None),
        (wrong("a"), wrong("a", kind="non-finite"), Kind.WORSE_ANSWER),
        (wrong("a", "b"), wrong("a", kind="type"), Kind.WORSE_ANSWER),
        (wrong("a", error=1e20), wrong("a", kind="non-finite", error=1e30), None),
        (dataclasses.replace(wrong("a", error=1), varies=True), wrong("a", error=99), None),
        (flaky(TIMEOUT, PASS, PASS), CRASH, Kind.NEVER_PASSES),
        (flaky(TIMEOUT, PASS), flaky(CRASH, TIMEOUT), Kind.NEVER_PASSES),
        (flaky(CRASH, PASS, PASS), CRASH, Kind.NEVER_PASSES),
        (flaky(CRASH, PASS), CRASH, Kind.CHANGED),
        *[(r, UNJUDGED, Kind.UNJUDGED) for r in (ERROR, CRASH, INVALID, wrong("a"))],
        (ERROR, INVALID, Kind.CHANGED),
        (UNJUDGED, UNJUDGED, None),
        (SEGV, ABORT, None),
        (dataclasses.replace(SEGV, attempts=[SEGV.cause, ABORT.cause]), ABORT, None),
        (SEGV, failure("crash", "SIGSEGV", Stage.RUN), Kind.CHANGED),
        (CRASH, ABORT, Kind.CHANGED),
        (flaky(ERROR, INVALID), flaky(CRASH, TIMEOUT), Kind.HARDER_FAILURE),
        (ERROR, CRASH, Kind.HARDER_FAILURE),
        (ERROR, TIMEOUT, Kind.HARDER_FAILURE),
        (ERROR, flaky(ERROR, CRASH), Kind.HARDER_FAILURE),
        (flaky(ERROR, CRASH), CRASH, Kind.CHANGED),
        (ERROR, failure("error", "other words"), Kind.CHANGED),
        (ERROR, failure("error", stage=Stage.LOWER), Kind.CHANGED),
        (wrong("a"), ERROR, Kind.CHANGED),
        (CRASH, ERROR, Kind.CHANGED),
        (flaky(CRASH, PASS), flaky(TIMEOUT, PASS), Kind.FLAKY),
        (either(PASS), either(wrong("a")), Kind.FLAKY),
        (either(wrong("a")), either(PASS), Kind.FLAKY),
        (either(wrong("a", error=1)), either(wrong("a", error=99)), None),
        (PASS, either(wrong("a")), Kind.WRONG_ANSWER),
        (either(PASS), wrong("a"), Kind.WRONG_ANSWER),
        (either(PASS), either(CRASH, "pass", "crash"), Kind.BROKEN),
        (either(PASS), either(flaky(wrong("a"), CRASH)), Kind.WRONG_ANSWER),
        (ERROR, None, Kind.VANISHED),
        (None, wrong("a"), Kind.ADDED),
        (passing(error=1e-7), passing(error=1e-6), Kind.LESS_ACCURATE),
        (passing(error=1e-7), passing(error=9e-7), None),
        (passing(error=0.0), passing(error=1e-7), None),
        (passing(error=0.0), passing(error=1e-5), Kind.LESS_ACCURATE),
        (passing(seconds={"compile": 1}), passing(seconds={"lower": 2, "compile": 2}), Kind.SLOWER),
        (passing(seconds={"compile": 0.01}), passing(seconds={"compile": 0.5}), None),
        (passing(seconds={"compile": 1}, cached=["compile"]), SLOW, None),
        (passing(seconds={"compile": 1}, cached=["export"]), SLOW, Kind.SLOWER),
        (passing(seconds={"compile": 10}), passing(seconds={"compile": 20}), None),
    ],
)
def test_each_rule(base, candidate, kind):
    assert classify(base, candidate) is kind


def test_which_kinds_block():
    assert {kind.name for kind in Kind if kind.is_regression} == {
        *("WRONG_ANSWER", "WRONG_PLACE", "BROKEN", "UNSTEADY", "HARDER_FAILURE", "VANISHED"),
        *("WORSE_ANSWER", "NEVER_PASSES", "UNJUDGED"),
    }


def test_a_pass_can_be_both_slower_and_less_accurate():
    base = passing(error=1e-7, seconds={"compile": 1})
    diff = diff_runs(run(base), run(passing(error=1e-5, seconds={"compile": 9})))
    assert [change.kind for change in diff.changes] == [Kind.LESS_ACCURATE, Kind.SLOWER]
    assert diff.decision is Decision.SAFE


def test_only_a_recorded_regression_is_accepted_and_only_on_request():
    recorded = run(ANCHOR, dataclasses.replace(ERROR, verdict=Verdict.EXPECTED))
    base = run(ANCHOR, PASS)
    assert diff_runs(base, recorded).decision is Decision.BLOCKED
    assert diff_runs(base, recorded, accept_expected=True).decision is Decision.SAFE
    for candidate in (run(ANCHOR, ERROR), run(ANCHOR, flaky(ERROR, PASS)), run(ANCHOR)):
        assert diff_runs(base, candidate, accept_expected=True).decision is Decision.BLOCKED


def test_an_old_expectation_does_not_accept_a_new_place_behind_the_same_signature():
    wider = dataclasses.replace(wrong("a", "b"), signature="a", verdict=Verdict.EXPECTED)
    assert diff_runs(run(wrong("a")), run(wider), accept_expected=True).decision is Decision.BLOCKED


@pytest.mark.parametrize(
    ("base", "candidate", "cause"),
    [
        (run(PASS, ANCHOR), run(PASS, complete=False), "candidate run was cut short after 1"),
        (run(PASS, planned=2), run(PASS), "base run was cut short after 1 of 2"),
        (
            run(PASS),
            run(PASS, harness_errors=[HarnessFailure("A", "b", "trace\nKeyError")]),
            "A[b]: KeyError",
        ),
        (run(), run(), "no case in common"),
        (run(PASS), run(passing(backend="other")), "no case in common"),
        (run(INVALID), run(INVALID), "invalid on both sides"),
        (run(ERROR), run(ERROR), "no test passes on either side"),
        (run(wrong("a")), run(ERROR, ANCHOR), "no test passes on either side"),
        (run(PASS, ANCHOR), run(ANCHOR, skips=[Skip(*PASS.key, "no GPU")]), "now skipped: no GPU"),
        (
            run(passing(path="mine.py"), ANCHOR),
            run(ANCHOR, skips=[Skip("", "backend", "no scipy", "mine.py")]),
            "Case[backend] had a result and is now skipped: no scipy",
        ),
    ],
)
def test_no_verdict_names_its_cause(base, candidate, cause):
    diff = diff_runs(base, candidate)
    assert diff.decision is Decision.NO_VERDICT
    assert cause in diff.obstacles[0]


def test_a_regression_blocks_even_where_nothing_passes():
    assert diff_runs(run(ERROR), run(wrong("a"))).decision is Decision.BLOCKED


def test_a_case_that_both_runs_skip_is_no_obstacle():
    skipping = run(ANCHOR, skips=[Skip(*PASS.key)])
    assert diff_runs(skipping, skipping).decision is Decision.SAFE


def test_a_case_that_a_run_never_reached_has_not_vanished():
    assert not diff_runs(run(PASS, ANCHOR), run(ANCHOR, complete=False)).changes
    faulty = run(ANCHOR, harness_errors=[HarnessFailure(*PASS.key, "KeyError")])
    assert not diff_runs(run(PASS, ANCHOR), faulty).changes


failures = st.builds(failure, st.sampled_from(["error", "crash", "timeout"]), st.sampled_from("xy"))
wrongs = st.sets(st.sampled_from("abc"), min_size=1).map(lambda names: wrong(*sorted(names)))
steady = st.one_of(st.just(PASS), failures, wrongs)
results = steady | st.builds(fold, steady, steady)
suites = st.dictionaries(st.sampled_from("ABCDE"), results).map(
    lambda found: [ANCHOR, *(dataclasses.replace(r, case=case) for case, r in found.items())]
)


@quick
@given(suites)
def test_a_run_is_safe_against_itself(suite):
    diff = diff_runs(run(*suite), run(*suite))
    assert diff.decision is Decision.SAFE
    assert {change.kind for change in diff.changes} <= {Kind.FLAKY}


@quick
@given(suites, suites, st.randoms(use_true_random=False))
def test_the_order_of_results_is_of_no_account(base, candidate, random):
    shuffled = [random.sample(suite, len(suite)) for suite in (base, candidate)]
    assert diff_runs(run(*base), run(*candidate)) == diff_runs(run(*shuffled[0]), run(*shuffled[1]))


@quick
@given(suites, suites, failures | wrongs, st.booleans())
def test_no_other_change_hides_a_pass_that_fails_even_once(base, candidate, failed, only_once):
    candidate.append(fold(PASS, failed) if only_once else failed)
    assert diff_runs(run(*base, PASS), run(*candidate)).decision is Decision.BLOCKED


@quick
@given(st.lists(steady, min_size=2, max_size=2), st.lists(steady, min_size=2, max_size=2))
def test_a_value_that_was_never_wrong_before_blocks(base, candidate):
    def names(attempts):
        return {mismatch.name for result in attempts for mismatch in result.mismatches}

    kind = classify(fold(*base), fold(*candidate))
    if names(candidate) - names(base):
        assert kind in (Kind.WRONG_ANSWER, Kind.WRONG_PLACE)
    elif not names(candidate):
        assert kind not in (Kind.WRONG_ANSWER, Kind.WRONG_PLACE)


@quick
@given(suites)
def test_fixing_everything_is_safe(suite):
    fixed = [passing(case=result.case) for result in suite]
    assert diff_runs(run(*suite), run(*fixed)).decision is Decision.SAFE


@quick
@given(suites, suites, st.sampled_from([Verdict.EXPECTED, Verdict.UNEXPECTED]))
def test_the_expectations_do_not_change_the_verdict(base, candidate, verdict):
    def judged(suite):
        return run(*(dataclasses.replace(result, verdict=verdict) for result in suite))

    kinds = [
        [(change.kind, change.blocks) for change in diff_runs(*runs).changes]
        for runs in ((run(*base), run(*candidate)), (judged(base), judged(candidate)))
    ]
    assert kinds[0] == kinds[1]


@quick
@given(suites, suites, st.booleans())
def test_a_run_cut_short_gives_no_verdict(base, candidate, first):
    diff = diff_runs(run(*base, complete=first), run(*candidate, complete=not first))
    assert diff.decision is Decision.NO_VERDICT
