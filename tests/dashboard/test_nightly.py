import shutil

import pytest
from markdown_it import MarkdownIt

from e2e.dashboard.nightly import main
from e2e.results.file import read_run, write_run
from e2e.results.records import HarnessFailure, Outcome, Result, Stage, Verdict
from tests.dashboard.runs import night, passes, refused, wrong


@pytest.fixture
def publish(tmp_path, capsys):
    """Ends a night whose shards have these results; None is a shard that left no file."""

    def publish(day, *parts, name=None, **header):
        shards = tmp_path / "shards"
        shutil.rmtree(shards, ignore_errors=True)
        shutil.rmtree(tmp_path / "site", ignore_errors=True)
        for index, results in enumerate(parts, 1):
            if results is not None:
                run = night(day, results, shard=(index, len(parts)), **header)
                write_run(shards / f"{index}.jsonl", run)
        folders = [str(tmp_path / folder) for folder in ("shards", "history", "site")]
        status = main([*folders, *(["--name", name] if name else [])])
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
