"""In Chromium: links, counts, search and the reader's place."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from e2e.results.records import Outcome, Result, Stage, Unjudged, Verdict
from tests.dashboard.runs import crashes, flaky, night, passes, refused, run_id, wrong
from tests.dashboard.strategies import unsteady

OP = {"operator": "aten.add", "direction": "forward"}
UNJUDGED = Unjudged(2, "state", "running_var", 7, "rounding", "eager 1.0, compiled 1.5")
AWKWARD = [
    passes("Add", **OP),
    passes("Add", "gpu", **OP),
    Result("AddBad", "cpu", Outcome.INVALID, Stage.EAGER, "raises", **OP),
    refused("AddHalf", "no f16", **OP),
    refused("OnlyGpu", "no f16", "gpu"),
    unsteady(refused("Sometimes", "no f16"), passes("")),
    unsteady(wrong("SometimesWrong"), passes("")),
    passes("LuckyPass", verdict=Verdict.FLAKY),
    refused("Silent", ""),
    refused("SilentToo", "", stage=Stage.IMPORT),
    flaky("Norm", area="norm"),
    crashes("Sort", reason="Ties confuse the comparator."),
    passes("ReflectPad2d_basic", unjudged=[UNJUDGED]),
]


@pytest.fixture(scope="module")
def site(build):
    good = [passes(result.case, result.backend, area=result.area) for result in AWKWARD]
    return build(
        night(1, good, version="3.5.0", options=["--static-shapes"]),
        night(2, good, version="3.6.0"),
        night(3, AWKWARD, version="3.7.0"),
    )


def rows(page):
    return page.locator("#matrix tbody th a")


@pytest.mark.parametrize(
    ("view", "links"),
    [
        ("", "#backends .tally a, #areas .rate a"),
        ("view=causes", "#causes a.date"),
        ("view=causes&backend=gpu", "#causes a.date"),
        ("view=causes&backend=cpu", "#causes a.date"),
        ("view=operators", "#operators td a:has(.muted)"),
    ],
)
def test_every_count_equals_the_list_that_it_links_to(page, site, view, links):
    page.goto(f"{site}#{view}")
    expect(page.locator(links).first).to_be_visible()
    for text, target in page.locator(links).evaluate_all("all => all.map(a => [a.text, a.href])"):
        page.evaluate("document.querySelector('main').replaceChildren()")
        page.goto(target)
        expect(page.locator("#count")).to_be_visible()
        assert rows(page).count() == int(re.findall(r"\d+", text)[-1]), target
        page.goto(f"{site}#view=runs")


@pytest.mark.parametrize(
    ("query", "cases"),
    [
        ("reflect padding", ["ReflectPad2d_basic"]),
        ("Padded reflection", ["ReflectPad2d_basic"]),
        ("ties comparator", ["Sort"]),
        ("sigsegv sorting", ["Sort"]),
        ("reflect sorting", []),
    ],
)
def test_search_finds_words_reasons_and_signatures(page, site, query, cases):
    page.goto(f"{site}#view=cases")
    page.get_by_label("Search").fill(query)
    expect(rows(page)).to_have_text(cases)


def test_a_link_to_a_case_keeps_the_run_in_view(page, site):
    page.goto(f"{site}#view=cases&run={run_id(1)}")
    page.get_by_role("link", name="Sort", exact=True).click()
    expect(page.locator(".test h2")).to_have_text("cpu ✓ pass")
    expect(page.locator(".copyable code")).to_have_text(
        "e2e run --case Sort --backend cpu --static-shapes"
    )
    page.get_by_label("Run", exact=True).select_option(run_id(3))
    expect(page.locator(".test h2")).to_have_text("cpu ↯ crash")


def test_a_case_shows_the_values_that_could_not_be_judged(page, site):
    page.goto(f"{site}#view=case&case=ReflectPad2d_basic")
    cells = ["running_var", "state", "2", "7", "rounding", "eager 1.0, compiled 1.5"]
    expect(page.locator(".test > .unjudged tbody :is(th, td)")).to_have_text(cells)
    expect(page.locator("dt:text-is('Passing since') + dd")).to_have_text("2025-01-01 02:00")


def test_compare_has_the_filters_of_cases(page, site):
    names = page.locator("#changes .name")
    page.goto(f"{site}#view=compare")
    page.get_by_label("Backend").select_option("gpu")
    expect(names).to_have_text(["OnlyGpu"])
    expect(page.locator("#count")).to_contain_text("1 of 10 changes")
    expect(page.locator("h1")).to_have_text("10 regressions")
    page.get_by_role("link", name="Swap").click()
    expect(page.locator("#fixes .name")).to_have_text(["OnlyGpu"])
    for name, choice, found in [
        ("Stage", "import", "SilentToo"),
        ("Area", "norm", "Norm"),
        ("Outcome", "crash", "Sort"),
    ]:
        page.get_by_role("link", name="Clear filters").click()
        expect(page.locator("#count")).to_have_text("10 of 10 changes")
        page.get_by_label(name).select_option(choice)
        expect(names).to_have_text([found])
    page.get_by_label("Search").fill("f16")
    expect(names).to_have_count(0)


def test_choosing_a_candidate_keeps_the_base_and_menus_show_versions(page, site):
    page.goto(f"{site}#view=compare")
    expect(page.get_by_label("Base")).to_have_value(run_id(2))
    page.get_by_label("Candidate").select_option(label="2025-01-01 02:00 · cc 3.5.0")
    expect(page.locator("#toolchain")).to_contain_text("cc 3.6.0 → 3.5.0")
    expect(page.get_by_label("Base")).to_have_value(run_id(2))


@pytest.mark.parametrize(("view", "presses"), [("view=cases", 1), ("", 4)])
def test_back_returns_to_the_place_after_show_more(page, build, view, presses):
    failures = [refused(f"Case{number:03}", f"cause {number}") for number in range(230)]
    good = [replace(passes(""), case=result.case) for result in failures]
    page.goto(f"{build(night(1, good), night(2, failures))}#{view}")
    for _ in range(presses):
        page.get_by_role("button", name="Show more").first.click()
    link = page.locator(":is(#matrix, #regressions) a.name").last
    link.scroll_into_view_if_needed()
    name, place = link.text_content(), link.bounding_box()
    link.click()
    expect(page.locator("h1")).to_have_text(name)
    page.go_back()
    expect(link).to_have_text(name)
    assert link.bounding_box() == place
