"""Two shards of operator cases, as commit 56baa7c wrote them but for the folders in messages."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.cli import main
from e2e.dashboard import nightly
from e2e.results.file import read_run, write_run
from tests.dashboard.runs import badge

SHARDS = Path(__file__).with_name("operators_format_1")


@pytest.fixture
def publish(tmp_path, capsys):
    def publish(shards=SHARDS):
        status = nightly.main([str(shards), str(tmp_path / "history"), str(tmp_path / "site")])
        return status, capsys.readouterr().out

    return publish


def next_night(folder, change=lambda result: result):
    for path in SHARDS.iterdir():
        run = read_run(path)
        header = replace(run.header, started="2099-01-01T00:00:00+00:00")
        results = list(map(change, run.results))
        write_run(folder / path.name, replace(run, header=header, results=results))
    return folder


def test_the_operators_page_shows_what_the_command_prints(page, publish, tmp_path, capsys):
    assert publish()[0] == 0
    assert badge(tmp_path / "site/badges/refbackend.svg")[0] == "refbackend: 7/14 pass, partial"
    page.goto(f"{(tmp_path / 'site/index.html').as_uri()}#view=operators")
    ok, no, bad, none = "✓ pass", "⊘ refused", "≠ wrong answer", "no case"
    table = {
        "aten.abs": [ok, ok, ok, ok],
        "aten.abs_": [ok, none, ok, none],
        "aten.erfinv": [no, no, no, no],
        "aten.erfinv_": [no, none, no, none],
        "aten.logcumsumexp": [bad, bad, bad, bad],
        "aten.reciprocal": [ok, ok, f"{no} 1/2", ok],
        "aten.reciprocal_": [ok, none, ok, none],
    }
    cells = [cell for operator, row in table.items() for cell in (operator, *row)]
    expect(page.locator("#operators tbody :is(th, td)")).to_have_text(cells)
    assert main(["operators", *map(str, (tmp_path / "history").iterdir())]) == 0
    assert "aten.reciprocal passes passes refused 1/2 passes" in " ".join(
        capsys.readouterr().out.split()
    )
    page.get_by_role("link", name="refused 1/2").click()
    page.get_by_role("link", name="OpDb_reciprocal_forward_i64").click()
    expect(page.locator(".test").first).to_contain_text("asserts that no element is zero")


def test_the_same_results_are_safe_and_a_lost_shard_is_not(publish, tmp_path):
    publish()
    shards = next_night(tmp_path / "shards")
    assert publish(shards)[0] == 0
    assert main(["diff", *sorted(map(str, (tmp_path / "history").iterdir()))]) == 0
    (shards / "2.jsonl").unlink()
    assert publish(shards)[0] == 2
    shutil.rmtree(shards)
    assert publish(shards)[0] == 2
    assert "a later run is unusable" in badge(tmp_path / "site/badges/refbackend.svg")[0]


def test_a_real_wrong_answer_that_changes_shape_is_a_regression(publish, tmp_path):
    def misshapen(result):
        if result.key != ("OpDb_logcumsumexp_forward_f32", "refbackend"):
            return result
        shape = {"kind": "type", "detail": "result is f32[5,5] in eager, f32[5] compiled"}
        return replace(result, mismatches=[replace(m, **shape) for m in result.mismatches])

    publish()
    status, summary = publish(next_night(tmp_path / "shards", misshapen))
    assert (status, summary.splitlines()[0]) == (1, "## 1 regression")
    assert "now has a wrong shape or dtype" in summary
    assert main(["diff", *sorted(map(str, (tmp_path / "history").iterdir()))]) == 1
