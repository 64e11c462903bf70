"""Finding things on the pages, and reading what changed."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from e2e.cli import main
from e2e.results.records import Fault, Outcome
from tests.dashboard.runs import (
    crashes,
    flaky,
    night,
    off_by,
    passes,
    refused,
    write_history,
    wrong,
)

BACKENDS = ["a", "b", "c", "d", "iree-llvm-cpu"]


@pytest.fixture(scope="module")
def wide(build):
    results = [passes(case, b) for case in ("ReflectPad2d_basic", "KvCache") for b in BACKENDS]
    of = {"operator": "aten._upsample_bilinear2d_aa_backward", "direction": "forward"}
    for b in BACKENDS:
        right = ("Sweep.up.default.f32.x", "OpDb_bool_forward_f32", "Sweep.up.bool.none.x")
        results += [passes(case, b, **of) for case in right]
        results += [wrong("Sweep.up.default.bf16-f32.x", b, **of)]
    return build(night(1, results))


@pytest.mark.parametrize(
    ("query", "case"),
    [
        ("reflect_pad", "ReflectPad2d_basic"),
        ("kv-cache", "KvCache"),
        ("ReflectPad2d_basic[iree-llvm-cpu]", "ReflectPad2d_basic"),
        ("e2e/cases/pad.py::ReflectPad2d_basic[a]", "ReflectPad2d_basic"),
    ],
)
def test_search_takes_names_as_people_write_them(page, wide, query, case):
    page.goto(f"{wide}#view=cases")
    page.get_by_label("Search").fill(query)
    expect(page.locator("#matrix a.name")).to_have_text([case])


def test_the_chosen_backend_comes_first_and_back_returns_to_the_link(page, wide):
    page.goto(f"{wide}#view=cases&backend=iree-llvm-cpu")
    expect(page.locator("#matrix thead th").nth(1)).to_have_text("iree-llvm-cpu")
    page.get_by_role("link", name="KvCache").click()
    expect(page.locator(".test > h2").first).to_contain_text("iree-llvm-cpu")
    page.go_back()
    expect(page.get_by_role("link", name="KvCache")).to_be_focused()


def test_operators_keep_their_names_whole_and_are_shown_by_dtype(page, wide):
    page.goto(f"{wide}#view=operators")
    name = page.locator("#operators tbody th code")
    expect(name).to_be_visible()
    assert name.evaluate("(code) => code.getClientRects().length") == 1
    page.get_by_label("Columns").select_option("dtypes")
    expect(page.locator("#operators thead th")).to_have_text(["Operator", "f32", "bf16"])
    expect(page.locator("#operators td")).to_have_text(["✓ pass", "≠ wrong answer"])
    page.locator("#operators td a").first.click()
    expect(page.locator("#matrix a.name")).to_have_count(2)


def test_each_dtype_of_the_sweep_has_its_column(page, build):
    from e2e.cases.sweep._cases import case_of
    from e2e.operators.calls import DTYPES, Call

    of = {"operator": "aten.neg", "direction": "forward"}
    calls = (Call.parse(f"aten.neg.default(self={dtype}[2])") for dtype in DTYPES)
    site = build(night(1, [passes(case_of("dtype", call).name, **of) for call in calls]))
    page.goto(f"{site}#view=operators&columns=dtypes")
    expect(page.locator("#operators thead th")).to_have_text(["Operator", *DTYPES])


def test_a_change_of_flags_or_checkpoint_is_named(page, build):
    def run(day, flags, revision):
        results = [passes("A", used={"checkpoint gpt2": revision})]
        return night(day, results, setups={"cpu": {"flags": flags}})

    page.goto(build(run(1, "", "ab"), run(2, "-O3", "cd")))
    changes = ["flags of cpu none → -O3", "checkpoint gpt2 ab → cd"]
    expect(page.locator("#toolchain li")).to_have_text(changes)


def test_an_earlier_regression_has_the_versions_of_each_failure(page, build):
    ends = [passes, refused, refused, crashes, crashes]
    page.goto(build(*(night(d, [end("A")], version=str(d)) for d, end in enumerate(ends, 1))))
    expect(page.locator("#standing .since li")).to_have_text(["cc 3 → 4", "cc 1 → 2"])
    page.get_by_role("button", name="1 earlier regression").click()
    expect(page.locator("#standing")).to_be_focused()


def test_a_case_shows_that_its_answer_got_worse(page, build):
    errors = enumerate([0.002, 0.5, 0.5], 1)
    site = build(*(night(day, [off_by("A", error)], version=str(day)) for day, error in errors))
    page.goto(f"{site}#view=case&case=A")
    expect(page.locator("dt:text('Got worse') + dd")).to_contain_text("cc 1 → 2")


def test_compare_is_not_green_beside_a_damaged_newest_file(page, tmp_path):
    results = [passes("A"), refused("B")]
    history = write_history(tmp_path / "history", night(1, results), night(2, results))
    (history / "2025-01-03.jsonl").write_text("damaged\n")
    assert main(["dashboard", str(history), "-o", str(tmp_path / "site")]) == 0
    page.goto(f"{(tmp_path / 'site/index.html').as_uri()}#view=compare")
    expect(page.locator("#verdict")).to_have_class("verdict unsure")
    expect(page.locator("#left-out")).to_contain_text("2025-01-03.jsonl")
    expect(page.locator("#not-compared")).to_contain_text("1 test failing on both sides")


def test_causes_are_in_words_and_code_is_code(page, build):
    lucky = replace(flaky("A"), outcome=Outcome.PASS, stage=None, signature="")
    known = wrong("B", known_fault=Fault("known", "`x[1:]` is <b>lost</b>."))
    page.goto(f"{build(night(1, [lucky, known]))}#view=causes")
    expect(page.locator("#causes code")).to_have_text(["SIGSEGV", "known", "x[1:]"])
    expect(page.locator("#causes")).to_contain_text("x[1:] is <b>lost</b>.")
    page.get_by_role("link", name="1 case").first.click()
    expect(page.locator("#count code")).to_have_text("crash at compile: SIGSEGV")


def test_names_that_start_alike_are_shown_whole(page, build):
    names = ["Sweep.a", "Sweep.a.f32", "Sweep.b", "🙂.a", "🙂.b", "🙃"]
    page.goto(build(night(1, [passes(name) for name in names])) + "#view=cases")
    expect(page.locator("#matrix tbody a.name")).to_have_text(names)
