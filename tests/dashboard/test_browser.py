"""The site in Chromium, opened from disk."""

import re
import shlex
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from e2e.results.records import Fault, HarnessFailure, Stage
from tests.dashboard.runs import crashes, flaky, night, passes, refused, run_id, wrong

SOURCE = "def Pad(x):\n    return F.pad(x, (2, 1))"
PAD = {"area": "shapes", "source": SOURCE, "operator": "aten.pad", "direction": "forward"}
ADD = {"area": "math", "operator": "aten.add", "direction": "forward"}
STEADY = [
    passes("Add", **ADD),
    passes("Add", "gpu", **ADD),
    refused("AddHalf", "no f16", **ADD),
    passes("AddHalf", "gpu", **ADD),
    refused("AddGrad", "no f16", **ADD | {"direction": "backward"}),
    passes("Pad", "gpu", **PAD),
    refused("Loop", "data-dependent branch", stage=Stage.EXPORT, area="control"),
]
VIEWS = ["", "view=cases", "view=causes", "view=operators", "view=compare", "view=runs"]


@pytest.fixture(scope="module")
def site(build):
    """Pad goes wrong on day 2. On day 4 Norm is fixed and Sort breaks."""

    def day(number, version, pad, norm, sort):
        return night(number, [*STEADY, pad, norm("Norm"), sort("Sort")], version=version)

    bad = wrong("Pad", message="wrong output after call 1", error=0.5, **PAD)
    good = passes("Pad", error=2e-7, seconds={"compile": 0.25}, **PAD)
    return build(
        day(1, "1.0", good, crashes, passes),
        day(2, "1.1", bad, flaky, passes),
        day(3, "1.1", bad, crashes, passes),
        day(4, "1.2", bad, passes, crashes),
    )


def rows(page, table="#matrix"):
    return page.locator(f"{table} tbody th a")


def fact(page, term):
    return page.locator(f".test dt:text-is('{term}') + dd").first


def test_the_first_screen_says_what_broke_and_under_which_change(page, site):
    page.goto(site)
    expect(page.locator("h1")).to_have_text("1 regression, 1 fix")
    expect(page.locator("#toolchain")).to_contain_text("cc 1.1 → 1.2")
    expect(page.locator("#regressions .name")).to_have_text(["Sort"])
    expect(page.locator("#fixes .name")).to_have_text(["Norm"])
    expect(page.locator("#backends tbody tr")).to_contain_text(["28.5%2/7", "100%3/3"])
    expect(page.locator("#areas tr", has_text="math")).to_contain_text("33.3%1/3")
    expect(page.locator("#trend figure").first.locator(".version")).to_have_text(["1.2", "1.1"])
    for part in ("#regressions", "#fixes", "#backends", "#trend"):
        expect(page.locator(part)).to_be_in_viewport()


def test_a_regression_of_an_earlier_night_stays_in_sight(page, site):
    page.goto(f"{site}#run={run_id(3)}")
    expect(page.locator("h1")).to_have_text("No regressions")
    page.get_by_role("button", name="1 earlier regression not yet fixed").click()
    expect(page.locator("#standing")).to_be_in_viewport()
    expect(page.locator("#standing")).to_contain_text(re.compile("Pad.*cc 1.0 → 1.1"))


def test_search_finds_names_and_causes_and_is_kept_in_the_url(page, site):
    page.goto(f"{site}#view=cases")
    expect(rows(page)).to_have_count(7)
    page.get_by_label("Search").press_sequentially("addh")
    expect(rows(page)).to_have_text(["AddHalf"])
    page.get_by_label("Search").fill("F16 no")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("F16 no")
    expect(rows(page)).to_have_text(["AddGrad", "AddHalf"])
    page.get_by_label("Search").fill("(.*")
    expect(page.locator("#count")).to_contain_text("0 of 7 cases")


@pytest.mark.parametrize(
    ("filters", "cases"),
    [
        ({"Outcome": "wrong answer"}, ["Pad"]),
        ({"Outcome": "any failure"}, ["AddGrad", "AddHalf", "Loop", "Pad", "Sort"]),
        ({"Area": "math", "Outcome": "refused"}, ["AddGrad", "AddHalf"]),
        ({"Stage": "export"}, ["Loop"]),
        ({"Backend": "cpu", "Outcome": "pass"}, ["Add", "Norm"]),
    ],
)
def test_filters_combine_and_are_kept_in_the_url(page, site, filters, cases):
    page.goto(f"{site}#view=cases")
    for name, choice in filters.items():
        page.get_by_label(name).select_option(label=choice)
    expect(rows(page)).to_have_text(cases)
    page.reload()
    expect(rows(page)).to_have_text(cases)
    page.get_by_role("link", name="Clear filters").click()
    expect(rows(page)).to_have_count(7)


def test_a_wrong_answer_differs_from_a_refusal_in_more_than_colour(page, site):
    page.goto(f"{site}#view=cases")
    bad, declined = (page.locator(f"#matrix .chip.{name}").first for name in ("mismatch", "error"))
    expect(bad).to_have_text("≠ wrong answer")
    expect(bad).to_have_css("font-weight", "700")
    expect(declined).to_have_text("⊘ refused")
    expect(declined).to_have_css("font-weight", "400")


def test_causes_are_ranked_and_lead_to_their_cases(page, site):
    page.goto(f"{site}#view=causes")
    first = page.locator("#causes tbody tr").first
    expect(first).to_contain_text("lower: no f16")
    first.get_by_role("link", name="2 cases").click()
    expect(rows(page)).to_have_text(["AddGrad", "AddHalf"])


def test_failures_with_one_record_are_one_cause_whatever_their_signatures(page, build):
    link = "https://example.org/1"
    fault = Fault("lost", "<b>x</b> is lost.", "cc", "Small", first_bad_release="cc 2", link=link)
    other = Fault("other", "Another bug.", link="javascript:alert(1)")
    results = [
        wrong("Large", place="state", known_fault=fault),
        wrong("Small", known_fault=fault),
        wrong("Unrelated", known_fault=other),
    ]
    page.goto(f"{build(night(1, results))}#view=causes")
    causes = page.locator("#causes tbody tr")
    expect(causes).to_contain_text(["lost <b>x</b> is lost.cc; first bad release cc 2", "Another"])
    expect(page.get_by_role("link", name="upstream report")).to_have_attribute("href", link)
    expect(causes.first.locator(".name")).to_have_text("Small")
    causes.first.get_by_role("link", name="2 cases").click()
    expect(rows(page)).to_have_text(["Large", "Small"])
    page.get_by_role("link", name="Large", exact=True).click()
    expect(fact(page, "Fault")).to_contain_text("is lost.")


def test_a_case_has_its_history_diagnostic_source_and_rerun_command(page, site):
    page.goto(f"{site}#view=cases")
    page.get_by_role("link", name="Pad", exact=True).click()
    expect(fact(page, "First bad run")).to_have_text("2025-01-02 02:00 cc 1.0 → 1.1")
    expect(fact(page, "Last good run")).to_have_text("2025-01-01 02:00")
    failing = page.locator(".test").first
    expect(failing.locator(".strip")).to_have_text("✓≠≠≠")
    expect(failing.locator(".diagnostic")).to_have_text("wrong output after call 1")
    expect(failing).to_contain_text("3 of 4 values differ")
    assert page.locator("#source pre").text_content() == SOURCE
    failing.get_by_role("button", name="Copy").click()
    expect(failing.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "e2e run --case Pad --backend cpu"

    error, times = failing.locator(".legend").all()
    expect(error).to_contain_text("error 5e-1")
    failing.get_by_role("group", name="Relative error").press("Home")
    expect(error).to_contain_text("error 2e-7")
    expect(times).to_contain_text("compile 250 ms")


def test_a_case_says_how_flaky_it_has_been(page, site):
    page.goto(f"{site}#view=case&case=Norm")
    expect(fact(page, "Flakiness")).to_contain_text("flaky in 1 of 4 runs; changed 1 time with no")
    expect(fact(page, "Passing since")).to_have_text("2025-01-04 02:00")


def test_any_two_runs_can_be_compared(page, site):
    page.goto(f"{site}#view=compare")
    page.get_by_label("Base").select_option(run_id(1))
    expect(page.locator("#regressions .name")).to_have_text(["Pad", "Sort"])
    expect(page.locator("#toolchain")).to_contain_text("cc 1.0 → 1.2")
    page.get_by_label("Candidate").select_option(run_id(3))
    expect(page.locator("h1")).to_have_text("1 regression")
    page.get_by_role("link", name="Swap").click()
    page.reload()
    expect(page.locator("h1")).to_have_text("No regressions, 1 fix")
    expect(page.locator("#fixes .name")).to_have_text(["Pad"])


def test_the_operator_table_can_be_searched_and_leads_to_cases(page, site):
    page.goto(site)
    page.get_by_role("link", name="Operators").click()
    headings = ["Operator", "cpu forward", "cpu backward", "gpu forward"]
    expect(page.locator("#operators thead th")).to_have_text(headings)
    cells = page.locator("#operators td")
    add, pad = ["⊘ refused 1/2", "⊘ refused", "✓ pass"], ["≠ wrong answer", "no case", "✓ pass"]
    expect(cells).to_have_text(add + pad)
    page.get_by_label("Status").select_option(label="wrong answer")
    expect(rows(page, "#operators")).to_have_text(["aten.pad"])
    page.get_by_label("Status").select_option(label="any")
    page.get_by_label("Search").fill("ADD")
    page.reload()
    expect(cells).to_have_text(add)
    cells.first.get_by_role("link").click()
    expect(rows(page)).to_have_text(["Add", "AddHalf"])
    page.go_back()
    cells.nth(1).get_by_role("link").click()
    expect(rows(page)).to_have_text(["AddGrad"])
    page.goto(f"{site}#view=operators&run={run_id(1)}&q=pad")
    expect(cells).to_have_text(["✓ pass", "no case", "✓ pass"])


def test_the_operator_table_is_that_of_the_latest_run_with_operators(page, build):
    site = build(night(1, [wrong("Pad", **PAD)], tier="full"), night(2, [passes("Other")]))
    page.goto(f"{site}#view=operators")
    expect(page.locator("#operators td")).to_have_text(["≠ wrong answer"])
    page.get_by_label("Run").select_option(run_id(2))
    expect(page.locator("main")).to_contain_text("This run has no operator cases")


def test_names_and_diagnostics_are_text_whatever_they_contain(page, build):
    text = (
        "</script><script>window.hit = 1</script><img src=x onerror='window.hit = 1'><!-- \u2028&é"
    )
    name, backend = f"A {text} #%$(true)", "<b>cpu</b>"
    about = {"area": text, "source": text, "operator": text, "direction": "forward"}
    site = build(
        night(1, [passes(name, backend, **about), passes("__proto__", backend)]),
        night(
            2,
            [refused(name, text, backend, message=text, **about), passes("__proto__", backend)],
            version=text,
            harness_errors=[HarnessFailure(text, backend, text)],
        ),
    )
    for view in [*VIEWS, urlencode({"view": "case", "case": name})]:
        page.goto("about:blank")
        page.goto(f"{site}#{view}")
        expect(page.locator("main")).to_contain_text("</script><script>window.hit = 1</script>")
        expect(page.locator("main :is(script, b, img[onerror])")).to_have_count(0)
        assert page.evaluate("window.hit") is None
    assert page.locator("h1").text_content() == name
    assert page.locator(".diagnostic").text_content() == text
    command = page.locator(".copyable code").text_content()
    assert shlex.split(command) == ["e2e", "run", "--case", name, "--backend", backend]


def test_one_run_alone_makes_a_useful_page(page, build):
    site = build(night(1, [passes("A"), wrong("B"), refused("C")]))
    page.goto(site)
    expect(page.locator("h1")).to_have_text("1 of 3 pass, 1 wrong answer")
    expect(page.locator("#toolchain")).to_contain_text("cc 1.0")
    expect(page.locator("#causes tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("main")).to_contain_text("The history has only one run")


def test_a_run_cut_short_is_never_shown_as_good(page, build):
    whole = night(1, [passes("A"), passes("B"), wrong("C")])
    site = build(whole, night(2, [passes("A")], complete=False, planned=3))
    for view in ("", "view=compare"):
        page.goto("about:blank")
        page.goto(f"{site}#{view}")
        expect(page.locator("h1")).to_have_text("No regressions (cut short)")
        expect(page.locator("#verdict")).to_have_class("verdict unsure")
        expect(page.locator("main")).to_contain_text("was cut short after 1 of 3 results")


def test_a_change_of_run_options_is_shown_with_the_toolchain(page, build):
    page.goto(build(night(1, [passes("A")], options=["--static-shapes"]), night(2, [wrong("A")])))
    expect(page.locator("#toolchain")).to_contain_text("run options --static-shapes → none")


def test_runs_of_other_cases_are_off_the_line_of_the_trend(page, build):
    tiers = ["full", "smoke", "full", "full"]
    page.goto(build(*(night(n, [passes("A")], tier=tier) for n, tier in enumerate(tiers, 1))))
    dots = page.locator("#trend figure").first.locator("circle")
    expect(dots).to_have_count(4)
    assert [dot.get_attribute("class") for dot in dots.all()] == [None, "apart", None, None]


@pytest.mark.parametrize(
    ("fragment", "message"),
    [("view=case&case=X", "no case X"), ("run=X", "no run X"), ("view=X", "no view X")],
)
def test_a_stale_link_says_what_is_missing(page, site, fragment, message):
    page.goto(f"{site}#{fragment}")
    expect(page.get_by_role("alert")).to_contain_text(message)


def test_the_keyboard_gets_from_the_first_page_to_a_case(page, site):
    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if text in page.evaluate("[document.activeElement.id, document.activeElement.text]"):
                return
        pytest.fail(f"Tab does not reach {text}")

    page.goto(site)
    expect(page.locator("h1")).to_be_visible()
    tab_to("Cases")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Cases")
    tab_to("search")
    page.keyboard.type("sort")
    tab_to("Sort")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Sort")


def test_no_view_is_wider_than_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    for view in [*VIEWS, "view=case&case=Pad"]:
        page.goto("about:blank")
        page.goto(f"{site}#{view}")
        expect(page.locator("h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")
    page.get_by_role("button", name="Light").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.evaluate("localStorage.clear()")
