from e2e.plugin import summary
from e2e.results.records import Outcome, Result, Unjudged


def passing(case, names):
    places = [Unjudged(call, "state", name, 4, "rounding") for call in (1, 2) for name in names]
    return Result(case, "cpu", Outcome.PASS, unjudged=places)


def test_a_pass_says_how_many_values_were_not_judged_and_where():
    assert list(summary.unjudged([passing("Train", ["bias"])])) == [
        "1 test passed with values that were not judged:",
        "  Train[cpu]: 8 values in state bias (rounding)",
    ]


def test_the_list_is_bounded():
    lines = list(summary.unjudged([passing(f"Train{n}", "abcdefg") for n in range(500)]))
    assert lines[1].endswith("state c (rounding) and 4 more")
    assert (len(lines), lines[-1].startswith("  and 490 more")) == (12, True)
