"""Expectations that name the sweep's calls by pattern."""

import itertools
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from e2e.results.expectations import expects
from e2e.results.expectations_file import parse_expectations
from e2e.results.patterns import covering
from e2e.results.records import Cause, Mismatch, Outcome, Result, Stage
from e2e.results.update import updated

PATH = Path("backend.toml")
PASS = Cause(Outcome.PASS, None, "")
REFUSED = Cause(Outcome.ERROR, Stage.LOWER, "no lowering")
WRONG = Cause(Outcome.MISMATCH, Stage.COMPARE, "output result")
# An overload may be called as a rule is.
PARTS = (("dtype", "other"), ("f32", "u8"), ("dtype", "view"), ("000001",), ("plain", "huge"))
NAMES = [".".join(["Sweep.to", *parts]) for parts in itertools.product(*PARTS)]
ENDINGS = st.lists(st.sampled_from([PASS, REFUSED, WRONG]), min_size=16, max_size=16)


def results(causes):
    wrong = {WRONG: [Mismatch(1, "output", "result")]}
    return [
        Result(name, "backend", *cause, mismatches=wrong.get(cause, ()), family_size=len(NAMES))
        for name, cause in zip(NAMES, causes, strict=True)
    ]


def record(text, some, base=None):
    return updated(text, PATH, some, {}, True, base).text


def is_green(text, result, base=None):
    return expects(result, parse_expectations(text, PATH).over(base).of(result.case, {}))


@given(st.lists(st.sampled_from([None, "a", "b"]), min_size=16, max_size=16))
def test_patterns_match_the_names_of_their_label_and_no_other(chosen):
    labels = dict(zip(NAMES, chosen, strict=True))
    found = covering(labels)
    for name, label in labels.items():
        matching = [own for own in found if any(fnmatchcase(name, p) for p in found[own])]
        assert matching == ([label] if label else [])


def test_a_rule_takes_one_line():
    text = record("", results([WRONG if ".u8." in n and "huge" in n else PASS for n in NAMES]))
    (known,) = parse_expectations(text, PATH).causes
    assert (known.cases, known.severities) == (["Sweep.to.*.u8.*.huge"], {})


@given(ENDINGS, ENDINGS, st.sets(st.integers(0, 15)), st.booleans())
def test_an_update_expects_what_it_saw_and_leaves_the_rest(before, after, left_out, variant):
    base = parse_expectations(record("", results(after[::-1])), PATH) if variant else None
    old, new = results(before), results(after)
    text = record(record("", old, base), [r for n, r in enumerate(new) if n not in left_out], base)
    text = text or "overlay = true"
    for number in range(len(NAMES)):
        latest = (old if number in left_out else new)[number]
        for cause in (PASS, REFUSED, WRONG):
            ending = replace(latest, **cause._asdict())
            assert is_green(text, ending, base) == (cause == latest.cause)


def test_a_cause_keeps_its_reason_when_its_family_is_written_anew():
    text = record("", results([WRONG] * 16)).replace("cases", 'reason = "It is signed."\ncases')
    text = record(text, results([WRONG if ".u8." in name else PASS for name in NAMES]))
    (known,) = parse_expectations(text, PATH).causes
    assert (known.reason, known.cases) == ("It is signed.", ["Sweep.to.*.u8.*"])
