import pytest

from e2e.dashboard import run_arrays
from e2e.dashboard.history import load_history
from e2e.results.changes import Kind
from e2e.results.file import write_run
from tests.dashboard.runs import crashes, flaky, night, passes, refused, write_history, wrong


@pytest.fixture
def load(tmp_path):
    return lambda *runs: load_history([write_history(tmp_path, *runs)])


def changes(history):
    return [{history.tests[c.test][0]: c.kind for c in entry.changes} for entry in history.runs]


def test_runs_are_ordered_by_their_start_and_not_by_their_names(tmp_path):
    write_run(tmp_path / "a.jsonl.gz", night(2, [wrong("A")]))
    write_run(tmp_path / "older" / "b.jsonl", night(1, [passes("A")]))
    history = load_history([tmp_path])
    assert [entry.source.path.name for entry in history.runs] == ["b.jsonl", "a.jsonl.gz"]
    assert changes(history) == [{}, {"A": Kind.WRONG_ANSWER}]


def test_a_run_cut_short_hides_no_regression_and_makes_none(load):
    history = load(
        night(1, [passes("A"), passes("B"), wrong("C"), wrong("D")]),
        night(2, [passes("A")], complete=False),
        night(3, [passes("A"), crashes("B"), passes("C"), wrong("D")]),
    )
    assert [entry.coverage.cut_short for entry in history.runs] == [False, True, False]
    assert changes(history) == [{}, {}, {"B": Kind.BROKEN, "C": Kind.FIXED}]
    assert {change.base for change in history.runs[2].changes} == {0}


def test_a_case_vanishes_once(load):
    later = (night(day, [passes("A")]) for day in (2, 3))
    history = load(night(1, [passes("A"), passes("B")]), *later)
    assert changes(history) == [{}, {"B": Kind.VANISHED}, {}]


def test_cases_of_another_suite_or_backend_do_not_vanish(load):
    ours = [passes("A"), passes("A", "gpu")]
    history = load(night(1, ours), night(2, [passes("Mine")]), night(3, ours[:1]))
    assert changes(history) == [{}, {}, {}]


def test_a_regression_stands_until_the_case_is_as_good_as_before(load):
    ends = [passes, wrong, wrong, refused, passes, passes]
    history = load(*(night(day, [end("A")]) for day, end in enumerate(ends, 1)))
    standing = [[(change.run, change.kind) for change in e.standing] for e in history.runs]
    assert standing == [[], [], [(1, Kind.WRONG_ANSWER)], [(1, Kind.BROKEN)], [], []]


def test_reading_in_several_processes_gives_the_same_history(tmp_path, monkeypatch):
    ends = [passes, wrong, wrong, flaky, passes, refused, wrong]
    runs = [night(n, [end("A", message=f"day {n}"), passes("B")]) for n, end in enumerate(ends, 1)]
    write_history(tmp_path, *runs)
    at_once = load_history([tmp_path])
    monkeypatch.setattr(run_arrays, "FILES_PER_BATCH", 2)
    in_batches = load_history([tmp_path])
    assert changes(in_batches) == changes(at_once)
    for history in (at_once, in_batches):
        latest = {ending.state.cause: ending.result.message for ending in history.endings}
        assert latest[wrong("A").cause] == "day 7"
        for number, run in enumerate(runs):
            endings = [history.endings[index] for index in history.grid[number]]
            assert {(e.result.key, e.state.cause) for e in endings} == {
                (result.key, result.cause) for result in run.results
            }


@pytest.mark.parametrize(
    ("cached", "timed"),
    [([], ["export", "compile", "run"]), (["export"], ["compile", "run"]), (["compile"], ["run"])],
)
def test_a_stage_from_the_cache_has_no_time(load, cached, timed):
    seconds = {"export": 0.1, "compile": 0.2, "run": 0.3}
    history = load(night(1, [passes("A", seconds=seconds, cached=cached)]))
    measures = zip(run_arrays.MEASURES, history.measures[0, 0], strict=True)
    assert [name for name, known in measures if known] == timed
