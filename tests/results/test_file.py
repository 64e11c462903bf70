import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.cli import main
from e2e.errors import UserError
from e2e.results import file
from e2e.results.evidence import Coverage
from e2e.results.file import RESULTS, read_run, write_run
from e2e.results.records import Cause, HarnessFailure, Mismatch, Outcome, Skip, Stage, Unjudged

HUGE = "9" * 400
RELEASED = Path(__file__).with_name("format_1.jsonl")


def altered(tmp_path, change):
    path = tmp_path / "run.jsonl"
    path.write_text(change(RELEASED.read_text()))
    return path


@pytest.mark.parametrize("name", ["copy.jsonl", "copy.jsonl.gz"])
def test_a_file_of_the_first_format_opens_whole_and_can_be_written_again(tmp_path, name):
    run = read_run(RELEASED)
    lines = [json.loads(line) for line in RELEASED.read_text().splitlines()]
    assert run.complete
    assert [(r.case, r.outcome) for r in run.results] == [
        (line["case"], line["outcome"]) for line in lines[1:-1]
    ]
    write_run(tmp_path / name, run)
    assert read_run(tmp_path / name) == run


def test_unknown_fields_and_kinds_are_ignored(tmp_path):
    path = altered(tmp_path, lambda t: t.replace('"case"', '"new": 1, "case"') + '{"kind": "new"}')
    assert read_run(path) == read_run(RELEASED)


def test_a_file_that_stops_in_mid_line_is_a_run_cut_short(tmp_path):
    run = read_run(altered(tmp_path, lambda text: text[: text.rindex('"outcome"')]))
    assert (run.complete, run.results) == (False, read_run(RELEASED).results[:-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "the file is empty"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
        (lambda text: text.replace("\n", "\nnonsense\n", 1), ":2: not JSON"),
        (lambda text: text + text, "a second run starts here"),
        (lambda text: text.replace('"calls": 1', '"calls": "1"'), ":2: Expected `int`.*calls"),
        (lambda text: text.replace('"pass"', '"passed"'), ":2: Invalid enum value 'passed'"),
        (lambda text: text.replace('"calls": 1', f'"calls": {HUGE}'), ":2: .*calls"),
        (lambda text: text.replace('"call": 1', f'"call": {HUGE}'), ":3: the `call` of"),
        (lambda text: text.replace("0.0026", HUGE), ":2: .*seconds"),
        (lambda text: text.replace('"error": 4.0', f'"error": {HUGE}'), ":3: .*error"),
        (lambda text: text.replace('"error": 4.0', '"error": NaN'), ":3: not JSON"),
        (lambda text: text.replace('"reason": ""', '"reason": null'), ":2: .*`null`.*reason"),
        (lambda text: text.replace("776", HUGE), ":1: .*planned"),
        (lambda text: text.replace('"shard": null', '"shard": [1, 999999999]'), ":1: `shard`"),
        (lambda text: text.replace("2026-12-25T13:37:37.104+00", "0001-01-01T00:00+09"), "started"),
        (lambda text: text.replace("776", f'776, "new": {"[" * 500}{"]" * 500}'), ":1: nested"),
        (lambda text: text.replace("\n", f'\n{{"new": {"[" * 100_000}\n', 1), ":2: nested"),
        (lambda text: text.replace("\n", "\n{}\n", 1), ":2: .*missing required field `kind`"),
        (lambda text: text.replace("\n", "\n[1]\n", 1), ":2: Expected `object`"),
        (lambda text: text + "\n" * 1_000_000, "over the limit of 1,000,000 lines"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_run(altered(tmp_path, change))


def test_skips_do_not_hide_a_lost_line(tmp_path):
    def is_whole(planned):
        path = altered(
            tmp_path, lambda t: t.replace("776", planned).replace('"end"', '"end", "skipped": 2')
        )
        write_run(tmp_path / "copy.jsonl", read_run(path))
        return {Coverage.of(read_run(each)).is_fit for each in (path, tmp_path / "copy.jsonl")}

    assert (is_whole("6"), is_whole("7")) == ({True}, {False})


def test_every_kind_of_record_comes_back_as_it_was_written(tmp_path):
    run = read_run(RELEASED)
    attempts = (Cause(Outcome.PASS, None, ""), Cause(Outcome.CRASH, Stage.RUN, "SIGSEGV"))
    unjudged = (Unjudged(1, "state", "bias", 4, "rounding", "why"),)
    run = replace(
        run,
        results=[
            replace(run.results[0], possible_outcomes=(Outcome.PASS, Outcome.CRASH)),
            replace(run.results[1], attempts=attempts, unjudged=unjudged, varies=True),
        ],
        harness_errors=[HarnessFailure("A", "cpu", "ours")],
        skips=[Skip("B", "cpu", "not today", "mine.py")],
    )
    write_run(tmp_path / "run.jsonl", run)
    assert read_run(tmp_path / "run.jsonl") == run


def test_a_bom_crlf_and_blank_lines_change_nothing(tmp_path):
    text = RELEASED.read_text().replace("\n", "\r\n\r\n")
    (tmp_path / "run.jsonl").write_bytes(text.encode("utf-8-sig"))
    assert read_run(tmp_path / "run.jsonl") == read_run(RELEASED)


def test_a_lone_surrogate_is_spelt_out_and_can_be_recorded(tmp_path):
    path = altered(
        tmp_path, lambda text: text.replace('"input x"', r'"\udcff \ud83d\ude00 \\udcff"')
    )
    assert read_run(path).results[1].signature == "\\udcff \U0001f600 \\udcff"
    assert main(["update", str(path), f"--expectations={tmp_path}"]) == 0


@pytest.mark.parametrize(("end", "limit"), [(b"", "64 MiB"), (b"\n", "100 MiB, unzipped")])
def test_a_small_gzip_of_gigabytes_is_refused(tmp_path, capsys, monkeypatch, end, limit):
    monkeypatch.setattr(file, "MAX_FILE_BYTES", 100 * 2**20)
    header = RELEASED.read_bytes().splitlines(keepends=True)[0]
    bomb = tmp_path / "bomb.jsonl.gz"
    bomb.write_bytes(gzip.compress(header) + gzip.compress(b"x" * 2**23 + end) * 512)
    assert main(["diff", str(RELEASED), str(bomb)]) == 2
    assert limit in "".join(capsys.readouterr())


def test_a_result_too_long_for_a_line_keeps_the_first_call_of_each_place(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_LINE_BYTES", 10_000)
    wrong = [Mismatch(call, "state", name) for call in range(2, 500) for name in "ab"]
    run = read_run(RELEASED)
    write_run(tmp_path / "run", replace(run, results=[replace(run.results[1], mismatches=wrong)]))
    assert set(read_run(tmp_path / "run").results[0].mismatches) == set(wrong[:2])


@pytest.mark.parametrize(
    ("name", "content", "replaceable"),
    [
        ("run.jsonl", RELEASED.read_bytes(), True),
        ("run.jsonl", RELEASED.read_bytes()[:40], True),
        ("run.jsonl.gz", gzip.compress(RELEASED.read_bytes()), True),
        ("run.jsonl.gz", b"", True),
        ("cases.py", b"", False),
        ("pyproject.toml", b"[tool.e2e]", False),
        ("data.jsonl", b'{"kind": "cat"}', False),
        ("model.pt", b"\x80\x02", False),
        ("backup.tar.gz", gzip.compress(b"notes"), False),
        ("cut.tar.gz", gzip.compress(b"notes")[:-9], False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_results_may_be_overwritten(tmp_path, name, content, replaceable):
    (tmp_path / name).write_bytes(content)
    if replaceable:
        assert RESULTS.check(tmp_path / name) is None
    else:
        with pytest.raises(UserError, match="is not a results file"):
            RESULTS.check(tmp_path / name)
