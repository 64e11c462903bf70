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


def test_a_pass_that_would_miss_over_a_percent_says_so():
    sizes = {"Sharp": 0.01, "Blunt": 0.0234, "Blind": 0.5, "Checked": None}
    passes = [Result(name, "cpu", Outcome.PASS, sensitivity=size) for name, size in sizes.items()]
    assert list(summary.weak(passes)) == [
        "2 tests passed, but would have missed an error smaller than:",
        "  Blind[cpu]: 50.0%",
        "  Blunt[cpu]: 2.3%",
    ]


def test_a_pass_says_that_its_layers_were_not_judged():
    layers = Unjudged(1, "layer", "all", 0, "not observed", "SIGABRT")
    lines = summary.unjudged([Result("Deep", "cpu", Outcome.PASS, unjudged=[layers])])
    assert list(lines)[1] == "  Deep[cpu]: its layers (SIGABRT)"
