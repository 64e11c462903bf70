import json
from pathlib import Path

import pytest

from e2e.errors import UserError
from e2e.results.file import read_run, write_run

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
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_run(altered(tmp_path, change))
