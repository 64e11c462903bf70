"""Files as commit 56baa7c wrote them. Never regenerate them.

`first.jsonl` is a run without expectations. `e2e update` made `expectations/` of it, and
`second.jsonl.gz` is a run that went by those, on a variant too.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.cli import main
from e2e.config import Config, Variant
from e2e.results.expectations import expects
from e2e.results.file import read_run
from e2e.results.lines import to_line

STORED = Path(__file__).with_name("stored")
CONFIG = Config({"tuned": Variant("refbackend")})


def holds(new, old):
    """Whether all that is in `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    ("name", "opener"), [("first.jsonl", open), ("second.jsonl.gz", gzip.open)]
)
def test_every_field_of_every_line_is_read(name, opener):
    with opener(STORED / name) as stream:
        header, *lines, end = map(json.loads, stream)
    run = read_run(STORED / name)
    read = [json.loads(to_line(each)) for each in (run.header, *run.results, *run.faults)]
    assert holds(read, [header, *sorted(lines, key=lambda line: line["kind"] == "fault")])
    assert (run.complete, run.finished) == (True, end["finished"])


def judged(folder):
    run = read_run(STORED / "second.jsonl.gz")
    for result in run.results:
        (backend,) = choose_backends([result.backend], CONFIG)
        known = read_expectations(backend, folder, CONFIG, False).of(
            result.case, run.header.toolchain
        )
        yield expects(result, known), result.verdict == "expected"


def test_the_expectations_give_the_verdicts_that_they_gave():
    assert set(judged(STORED / "expectations")) == {(True, True), (False, False)}


def test_an_update_only_adds_the_severity(tmp_path):
    folder = shutil.copytree(STORED / "expectations", tmp_path / "expectations")
    assert main(["update", str(STORED / "first.jsonl"), f"--expectations={folder}"]) == 0
    added = "[cause.severity]\nDivideBytes = { call = 1, error = 1.2 }\n"
    before, _, after = (folder / "refbackend.toml").read_text("utf-8").partition(added)
    assert after
    assert before + after == (STORED / "expectations/refbackend.toml").read_text("utf-8")
    assert set(judged(folder)) == {(True, True), (False, False)}
