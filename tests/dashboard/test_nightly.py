import shutil
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from e2e.dashboard import recent
from e2e.dashboard.history import load_history
from e2e.dashboard.nightly import main
from e2e.results.file import read_run, write_run
from e2e.results.records import HarnessFailure, Outcome, Result, Stage, Verdict
from tests.dashboard.runs import crashes, night, passes, refused, write_history, wrong


@pytest.fixture
def publish(tmp_path, capsys):
    """Ends a night whose shards have these results; None is a shard that left no file."""

    def publish(day, *parts, name=None, options=(), **header):
        shards = tmp_path / "shards"
        shutil.rmtree(shards, ignore_errors=True)
        shutil.rmtree(tmp_path / "site", ignore_errors=True)
        for index, results in enumerate(parts, 1):
            if results is not None:
                run = night(day, results, shard=(index, len(parts)), **header)
                write_run(shards / f"{index}.jsonl", run)
        folders = [str(tmp_path / folder) for folder in ("shards", "history", "site")]
        status = main([*folders, *options, *(["--name", name] if name else [])])
        return status, capsys.readouterr().out

    return publish


def test_only_a_new_regression_is_red_and_the_site_is_built_either_way(publish, tmp_path):
    assert publish(1, [passes("A")], [refused("B")])[0] == 0
    status, summary = publish(2, [wrong("A")], [passes("B")], version="1.1")
    assert status == 1
    assert "`cc`: `1.0` to `1.1`" in summary
    assert "`A[cpu]`: new wrong answer" in summary
    assert "1 regressed" in (tmp_path / "site/badges/cpu.svg").read_text()
    status, summary = publish(3, [wrong("A", verdict=Verdict.UNEXPECTED)], [passes("B")])
    assert status == 0
    assert "regressed earlier: 1" in summary
    assert [len(read_run(path).results) for path in (tmp_path / "history").iterdir()] == [2, 2, 2]


@pytest.mark.parametrize(("end", "status"), [(wrong, 1), (passes, 0)])
def test_the_first_night_goes_by_the_expectations(publish, end, status):
    assert publish(1, [end("A", verdict=Verdict.UNEXPECTED), refused("B")])[0] == status


def test_a_second_attempt_at_a_night_stays_red(publish):
    publish(1, [passes("A")])
    assert [publish(day, [wrong("A")], name="7")[0] for day in (2, 3)] == [1, 1]


def test_a_lost_shard_gives_no_verdict_and_hides_no_regression(publish, tmp_path):
    publish(1, [passes("A")], [passes("B")])
    status, summary = publish(2, [passes("A")], None)
    assert (status, "cut short" in summary) == (2, True)
    assert "cut short" in (tmp_path / "site/badges/cpu.svg").read_text()
    assert publish(3, None, [wrong("B")])[0] == 1


def test_a_night_without_results_gives_no_verdict_and_keeps_the_site(publish, tmp_path):
    assert publish(1, None)[0] == 2
    publish(2, [passes("A")])
    status, summary = publish(3, None)
    assert (status, "no shard left a readable results file" in summary) == (2, True)
    assert (tmp_path / "site/index.html").is_file()


@pytest.mark.parametrize(
    ("version", "complaint"),
    [
        ("20250119.dev0", ""),
        ("3.2.0rc20250113", ""),
        ("20250101", "cc 20250101 was 19 days old"),
        ("2.6.0", "cc 2.6.0 is no daily build"),
    ],
)
def test_a_night_needs_a_recent_daily_build(publish, version, complaint):
    status, summary = publish(20, [passes("A")], version=version, options=["--daily", "cc"])
    assert (status, complaint in summary) == (2 if complaint else 0, True)


def test_undefined_behaviour_that_is_on_record_turns_no_night_red(publish):
    def tonight(day, end, listed=("pass", "mismatch")):
        return publish(day, [passes("A"), replace(end("B"), possible_outcomes=listed)])[0]

    assert tonight(1, passes, ()) == 0
    assert [tonight(day, end) for day, end in enumerate([passes, wrong, passes], 2)] == [0, 0, 0]
    assert tonight(5, crashes, ()) == 1


def test_a_harness_error_gives_no_verdict(publish):
    status, summary = publish(
        1, [passes("A")], harness_errors=[HarnessFailure("B", "cpu", "a bug of ours")]
    )
    assert (status, "a bug of ours" in summary) == (2, True)


def test_a_night_of_invalid_cases_gives_no_verdict(publish):
    assert publish(1, [Result("A", "cpu", Outcome.INVALID, Stage.EAGER, "raises")])[0] == 2


def test_names_and_causes_stay_text_in_the_summary(publish):
    text = "` <img src=x> [a](b)\n# @all"
    publish(1, [passes(text)])
    html = MarkdownIt().render(publish(2, [refused(text, text)], version=text)[1])
    assert html.count("&lt;img src=x&gt;") == 3
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))


def test_old_nights_are_set_aside_but_not_those_that_show_a_regression(
    publish, tmp_path, monkeypatch
):
    monkeypatch.setattr(recent, "MAX_RESULTS", 4)
    for day in range(1, 9):
        summary = publish(day, [passes("A"), passes("B") if day < 3 else wrong("B")], name=str(day))
    assert "regressed earlier: 1" in summary[1]
    assert nights_in(tmp_path / "history") == [2, 3, 7, 8]
    assert nights_in(tmp_path / "history/older") == [1, 4, 5, 6]
    publish(9, [passes("A"), passes("B")], name="9")
    assert nights_in(tmp_path / "history") == [8, 9]
    assert len(load_history([tmp_path / "history"]).runs) == 9


def nights_in(folder):
    return sorted(int(path.name.partition(".")[0]) for path in folder.glob("*.gz"))


_ENDINGS = st.sampled_from([passes, passes, refused, wrong, crashes, None])
_NIGHTS = st.lists(st.tuples(_ENDINGS, _ENDINGS, st.booleans()), min_size=3, max_size=9)


@settings(max_examples=60)
@given(_NIGHTS)
def test_setting_nights_aside_loses_no_regression(tmp_path_factory, nights):
    def regressions(history):
        run, days = history.runs[-1], [past.header.started for past in history.runs]
        changes = (*run.regressions, *run.standing)
        return {history.tests[c.test]: (c.kind, days[c.base], days[c.run]) for c in changes}

    folder = tmp_path_factory.mktemp("history")
    for day, (*ends, complete) in enumerate(nights, 1):
        results = [passes("C"), *(end(case) for case, end in zip("AB", ends, strict=True) if end)]
        write_history(folder, night(day, results, complete=complete))
        history = recent.load_recent(folder)
        kept, of_all = regressions(history), regressions(load_history([folder]))
        assert kept.keys() >= of_all.keys()
        # Which of several cut nights first showed one may depend on those between them.
        assert kept == of_all or not all(complete for *_, complete in nights[:day])
        with mock.patch.object(recent, "MAX_RESULTS", 1):
            recent.set_older_aside(history, folder)
