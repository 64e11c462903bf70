import pytest

from e2e.results.records import Cause, Elements, Mismatch, Outcome, Result, Stage
from e2e.results.same_failure import same_failure
from e2e.results.severity import Severity, why_worse


def severity(call=3, kinds="values", error=0.002, elements=None):
    return Severity(call, frozenset(kinds.split()), error, elements)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (
            severity(elements=Elements(1, "2")),
            severity(elements=Elements(2, "6")),
            "has 2 wrong elements, up from 1",
        ),
        (
            severity(elements=Elements(2, "6")),
            severity(elements=Elements(1, "8")),
            "is wrong in other elements",
        ),
        (severity(), severity(call=1), "is wrong from call 1, not 3"),
        (severity(), severity(kinds="non-finite", error=0.0), "now has NaN or an infinity"),
        (severity(), severity(kinds="values type"), "now has a wrong shape or dtype"),
        (severity(), severity(error=0.02), "has an error of 0.02, up from 0.002"),
        (severity(error=1e-8), severity(error=1e-7), "has an error of 1e-07, up from 1e-08"),
        (
            severity(kinds="non-finite", error=0.0),
            severity(kinds="non-finite", error=0.5),
            "has an error of 0.5, up from 0",
        ),
    ],
)
def test_worse(before, after, words):
    assert why_worse(before, after) == f"the wrong answer {words}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (severity(), severity()),
        (severity(), severity(elements=Elements(9, "ff"))),
        (severity(elements=Elements(2, "6")), severity(elements=Elements(1, "4"))),
        (severity(kinds="type", elements=Elements()), severity(elements=Elements(1, "4"))),
        (severity(), severity(call=4, error=0.019)),
        (severity(error=None), severity(error=5.0)),
        (severity(kinds="non-finite", error=0.0), severity(error=0.5)),
        (severity(kinds="type", error=1e-8), severity(kinds="type", error=1e-6)),
        (severity(error=0.0), severity(error=1e-6)),
    ],
)
def test_no_worse(before, after):
    assert why_worse(before, after) is None


def test_severity_of_a_result():
    wrong = [Mismatch(3, "state", "n", kind="type"), Mismatch(2, "output", "x", kind="values")]
    result = Result("A", "b", Outcome.MISMATCH, mismatches=wrong, error=0.5)
    assert Severity.of(result) == severity(2, "type values", 0.5)
    assert Severity.of(Result("A", "b", Outcome.PASS)) is None


def crash(signature, stage=Stage.LOWER):
    return Cause(Outcome.CRASH, stage, signature)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (crash("SIGSEGV"), crash("SIGABRT: LLVM ERROR: out of memory"), True),
        (crash("SIGBUS"), crash("out of memory"), True),
        (crash("SIGSEGV"), crash("SIGSEGV", Stage.RUN), False),
        (crash("SIGFPE"), crash("SIGABRT"), False),
        (crash("SIGSEGV"), Cause(Outcome.ERROR, Stage.LOWER, "SIGSEGV"), False),
    ],
)
def test_undefined_behaviour_may_crash_in_any_way_at_its_stage(one, other, same):
    assert same_failure(one, other) is same_failure(other, one) is same
