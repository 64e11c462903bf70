"""The dashboard and the nightly summary must say what `e2e diff` says, and no more."""

import gzip
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from e2e.cli import main
from e2e.dashboard.badges import GREEN, badges
from e2e.dashboard.history import load_history
from e2e.dashboard.payload import Payload
from e2e.dashboard.status import Statuses, Tone
from e2e.dashboard.verdict import judge
from e2e.results.changes import Kind
from e2e.results.diff import diff_runs
from e2e.results.evidence import Decision
from e2e.results.file import write_run
from e2e.results.records import HarnessFailure, Skip
from tests.dashboard.runs import night, passes, write_history
from tests.dashboard.strategies import STEADY, TESTS, pairs_of_runs, unsteady

COMPARE = """async ([base, run]) => {
    const { changes, decision, tone } = await compareRuns(RUNS[base], RUNS[run]);
    const row = (c) => [INDEX.cases[c.item], INDEX.backends[c.backend], c.kind.name];
    return [changes.map(row), decision, tone];
}"""
# The dashboard plots errors within tolerance, and times.
PLOTTED = (Kind.LESS_ACCURATE, Kind.SLOWER)


def by_diff(*runs):
    changes = diff_runs(*runs).changes
    return {c.result.key: c.kind.name for c in changes if c.kind not in PLOTTED}


def by_test(rows):
    return {(case, backend): kind for case, backend, kind in rows}


def by_history(history):
    return {history.tests[change.test]: change.kind.name for change in history.runs[1].changes}


def test_every_pair_of_endings_is_classified_alike(page, build, tmp_path):
    twice = [unsteady(last, first) for first, last in itertools.combinations(STEADY[:7], 2)]
    endings = [None, *STEADY, *twice, unsteady(STEADY[3], STEADY[0], STEADY[0])]
    pairs = list(itertools.product(endings, repeat=2))
    runs = [
        night(1 + side, [replace(p[side], case=f"C{n}") for n, p in enumerate(pairs) if p[side]])
        for side in (0, 1)
    ]
    runs[1] = replace(runs[1], skips=[Skip(f"C{len(endings)}", "cpu")])
    expected = by_diff(*runs)
    assert set(expected.values()) == {kind.name for kind in Kind if kind not in PLOTTED}
    page.goto(build(*runs))
    assert by_test(page.evaluate(COMPARE, [0, 1])[0]) == expected
    # From one night to the next, flakiness that stays exactly as it was is no news.
    same = {f"C{n}" for n, (before, after) in enumerate(pairs) if before == after}
    history = load_history([write_history(tmp_path, *runs)])
    assert by_history(history) == {t: kind for t, kind in expected.items() if t[0] not in same}


@settings(max_examples=3, suppress_health_check=list(HealthCheck))
@given(st.lists(pairs_of_runs(), min_size=12, max_size=12))
def test_the_page_compares_any_two_runs_as_diff_does(page, build, pairs):
    runs = [
        replace(run, header=replace(run.header, started=night(day, []).header.started))
        for day, run in enumerate(itertools.chain(*pairs), 1)
    ]
    page.goto(build(*runs))
    numbers = list(itertools.permutations(range(len(runs)), 2))
    shown = page.evaluate(f"(pairs) => Promise.all(pairs.map({COMPARE}))", list(map(list, numbers)))
    for (base, run), (rows, decision, tone) in zip(numbers, shown, strict=True):
        expected = diff_runs(runs[base], runs[run]).decision
        assert by_test(rows) == by_diff(runs[base], runs[run])
        assert decision == expected.name.replace("_", " ")
        assert (tone == "good") == (expected is Decision.SAFE)


@settings(max_examples=200)
@given(pairs_of_runs())
def test_the_first_page_and_the_nightly_summary_agree_with_diff(runs):
    with tempfile.TemporaryDirectory() as folder:
        history = load_history([write_history(Path(folder), *runs)])
    diff, status = diff_runs(*runs), Statuses(history).of(1)
    night_says = judge(history, runs[1], history.runs[1].source.path).decision
    assert (night_says is Decision.SAFE) == (diff.decision is Decision.SAFE)
    is_safe = diff.decision is Decision.SAFE and not runs[1].header.partial
    assert (status.tone is Tone.GOOD) == is_safe
    blocking = {change.result.key: change.kind for change in diff.changes if change.blocks}
    listed = {history.tests[c.test]: c.kind for c in history.runs[1].regressions}
    # What a narrower run leaves out is "not run" in a history, which holds runs of all sizes.
    not_run = {history.tests[test] for test in history.runs[1].not_run}
    assert listed == {test: kind for test, kind in blocking.items() if test not in not_run}


@st.composite
def harms(draw):
    """A way to cut, damage or empty the bytes of a file."""
    share = draw(st.floats(0, 1, exclude_max=True))

    def cut(data):
        return data[: int(share * (len(data) - 30))]

    def lose_a_line(data):
        lines = data.splitlines(keepends=True)
        del lines[int(share * len(lines))]
        return b"".join(lines)

    def zero(data):
        start = int(share * len(data))
        return data[:start] + bytes(8) + data[start + 8 :]

    def keep_the_ends(data):
        return b"".join(data.splitlines(keepends=True)[:: data.count(b"\n") - 1])

    return draw(st.sampled_from([cut, lose_a_line, zero, keep_the_ends, lambda _: b""]))


@settings(max_examples=120)
@given(harms(), st.sampled_from(["text", "gzip", "cut gzip"]))
def test_cutting_damaging_or_emptying_a_run_never_makes_it_safe_or_green(harm, form):
    header = {"planned": len(TESTS), "backends": {"cpu": ["cc"], "gpu": ["cc"]}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        base, path = folder / "1.jsonl", folder / "2.jsonl"
        for day, file in enumerate((base, path), 1):
            write_run(file, night(day, [passes(*test) for test in TESTS], **header))
        assert main(["diff", str(base), str(path)]) == 0
        data = path.read_bytes()
        if form == "text":
            path.write_bytes(harm(data))
        else:
            path.unlink()
            path = folder / "2.jsonl.gz"
            kept = len(harm(data)) / len(data)
            packed = gzip.compress(harm(data) if form == "gzip" else data)
            path.write_bytes(packed if form == "gzip" else packed[: int(kept * 0.8 * len(packed))])
        assert main(["diff", str(base), str(path)]) == main(["diff", str(path), str(base)]) == 2
        history = load_history([folder])
        assert Statuses(history).of(len(history.runs) - 1).tone is Tone.UNSURE
        assert GREEN not in {badge.colour for badge in badges(history, Payload(history))}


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
        ({"harness_errors": [HarnessFailure("B", "cpu", "a bug of ours")]}, False),
    ],
)
def test_in_a_history_a_case_vanishes_only_from_a_run_that_should_have_it(
    tmp_path, second, vanished
):
    runs = night(1, [passes("A"), passes("B")]), night(2, [passes("A")], **second)
    history = load_history([write_history(tmp_path, *runs)])
    assert by_history(history) == ({("B", "cpu"): "VANISHED"} if vanished else {})
    assert Statuses(history).of(1).tone is (Tone.BAD if vanished else Tone.UNSURE)
