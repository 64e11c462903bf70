"""In Chromium: nothing is green without evidence, and no regression is forgotten."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from e2e.cli import main
from e2e.dashboard.badges import AMBER, GREEN, RED
from e2e.results.file import write_run
from e2e.results.records import HarnessFailure, Skip, Verdict
from tests.dashboard.runs import badge, night, off_by, passes, refused, write_history, wrong

BOTH = {"backends": {"cpu": ["cc"], "gpu": ["cc"]}}
GOOD = [passes("A"), passes("B"), passes("A", "gpu")]


@pytest.fixture
def show(page, tmp_path):
    """Opens the site of these runs and of whatever else is in the history; gives a badge."""

    def show(*runs, view="", backend="cpu"):
        history, site = write_history(tmp_path / "history", *runs), tmp_path / "site"
        assert main(["dashboard", str(history), "-o", str(site)]) == 0
        page.goto("about:blank")
        page.goto(f"{(site / 'index.html').as_uri()}#{view}")
        return badge(site / f"badges/{backend}.svg")

    return show


def banner(page, tone, headline):
    expect(page.locator("#verdict h1")).to_have_text(headline)
    expect(page.locator("#verdict")).to_have_class(f"verdict {tone}")


@pytest.mark.parametrize(
    ("latest", "label"),
    [
        (night(2, GOOD[:2], complete=False, **BOTH), "cut short"),
        (night(2, [], complete=False, **BOTH), "cut short"),
        (
            night(2, GOOD[:2], harness_errors=[HarnessFailure("A", "gpu", "ours")], **BOTH),
            "1 harness error",
        ),
        (replace(night(2, GOOD[:2], **BOTH), skips=[Skip("A", "gpu", "no")]), "tests now skipped"),
    ],
)
def test_a_backend_without_results_is_not_green_on_earlier_figures(page, show, latest, label):
    assert show(night(1, GOOD, **BOTH), latest, backend="gpu") == (
        f"gpu: no results, {label}",
        AMBER,
    )
    banner(page, "unsure", f"No regressions ({label})")
    page.get_by_role("link", name="Causes").click()
    page.get_by_label("Backend").select_option("gpu")
    expect(page.locator("main")).to_contain_text("This run has no results for gpu.")


def test_a_dropped_backend_blocks_in_compare_as_in_diff(page, show):
    assert show(night(1, GOOD), night(2, GOOD[:2]), backend="gpu")[1] == AMBER
    banner(page, "unsure", "No regressions (1 test not run)")
    page.get_by_role("link", name="Compare").click()
    banner(page, "bad", "1 regression")
    expect(page.locator("#decision")).to_have_text("BLOCKED")


def test_backends_that_take_turns_are_each_green(page, show):
    runs = [night(day, GOOD[:2] if day % 2 else GOOD[2:]) for day in (2, 3, 4, 5)]
    assert show(night(1, GOOD), *runs, backend="gpu") == ("gpu: 1/1 pass", GREEN)
    banner(page, "good", "No regressions")


@pytest.mark.parametrize("kept_lines", [0, 2])
def test_a_damaged_newest_file_leaves_nothing_green(page, show, tmp_path, kept_lines):
    assert show(night(1, GOOD), night(2, GOOD))[1] == GREEN
    path = write_history(tmp_path / "history", night(3, GOOD)) / "2025-01-03.jsonl"
    path.write_text("".join(path.read_text().splitlines(True)[:kept_lines]) + "damage\n")
    assert show() == ("cpu: 2/2 pass, a later run is unusable", AMBER)
    banner(page, "unsure", "No regressions (a later run is unusable)")
    expect(page.locator("main")).to_contain_text("2025-01-03.jsonl is left out, and may hold")
    assert show(night(4, GOOD))[1] == GREEN


def test_shards_cast_doubt_only_until_they_are_merged(show, tmp_path):
    shard = night(2, GOOD, shard=(1, 2))
    write_run(tmp_path / "history/shard.jsonl", shard)
    assert show(night(1, GOOD))[1] == AMBER
    assert show(night(2, GOOD))[1] == GREEN


def test_two_damaged_files_of_one_name_can_be_told_apart(page, show, tmp_path):
    for folder in ("monday", "tuesday"):
        (tmp_path / "history" / folder).mkdir(parents=True)
        (tmp_path / "history" / folder / "results.jsonl").write_text("")
    show(night(1, GOOD))
    names = ["monday/results.jsonl: ", "tuesday/results.jsonl: "]
    expect(page.locator("#left-out li")).to_contain_text(names)
    assert str(tmp_path) not in page.content()


@pytest.mark.parametrize("narrower", [{"complete": False}, {"partial": True}, {"tier": "smoke"}])
def test_a_regression_stays_while_runs_do_not_reach_it(page, show, narrower):
    runs = [night(1, GOOD[:2]), night(2, [passes("A"), wrong("B")], version="1.1")]
    text, colour = show(*runs, *(night(day, GOOD[:1], **narrower) for day in (3, 4)))
    assert ("1 still regressed" in text, colour) == (True, AMBER)
    expect(page.locator("#verdict")).to_have_class("verdict unsure")
    for words in ("wrong answer", "B", "not run since 2025-01-02", "cc 1.0 → 1.1"):
        expect(page.locator("#standing")).to_contain_text(words)
    assert show(night(5, GOOD[:2])) == ("cpu: 2/2 pass", GREEN)


def test_a_vanished_case_stays_until_it_is_back(page, show):
    assert show(night(1, GOOD[:2]), night(2, GOOD[:1]))[1] == RED
    assert show(night(3, GOOD[:1]), night(4, GOOD[:1])) == (
        "cpu: 1/1 pass, 1 still regressed",
        AMBER,
    )
    expect(page.locator("#standing .transition")).to_contain_text("Vanished")
    assert show(night(5, GOOD[:2]))[1] == GREEN


@pytest.mark.parametrize(
    "between",
    [
        night(2, GOOD[:1], version="3.6.0", complete=False),
        night(2, [wrong("B")], version="3.6.0", complete=False),
        night(2, GOOD[:1], version="3.6.0", tier="smoke"),
    ],
)
def test_the_banner_names_the_toolchain_under_which_the_case_was_last_good(page, show, between):
    last = night(3, [passes("A"), wrong("B")], version="3.6.0")
    show(night(1, GOOD[:2], version="3.5.0"), between, last)
    banner(page, "bad", "1 regression")
    expect(page.locator("#toolchain li")).to_have_text(["cc 3.5.0 → 3.6.0"])
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#runs tbody tr").first).to_contain_text("cc 3.5.0 → 3.6.0")


@pytest.mark.parametrize("view", ["", "view=compare"])
def test_two_runs_in_which_nothing_passes_are_not_green(page, show, view):
    assert show(*(night(day, [refused("A")]) for day in (1, 2)), view=view)[1] == AMBER
    banner(page, "unsure", "No regressions (nothing passes)")


@pytest.mark.parametrize("view", ["", "view=compare"])
def test_a_wrong_answer_that_got_worse_says_how(page, show, view):
    runs = night(1, [off_by("A", 0.002)]), night(2, [off_by("A", 0.5, call=1)])
    assert show(*runs, view=view)[1] == RED
    how = "A values from call 3, error 0.002 → values from call 1, error 0.5"
    expect(page.locator("#regressions .cases")).to_have_text(how)


def test_a_first_run_that_fails_its_expectations_is_not_green(show):
    run = night(1, [passes("A"), wrong("B", verdict=Verdict.UNEXPECTED)])
    assert show(run) == ("cpu: 1/2 pass, 1 unexpected failure", AMBER)
