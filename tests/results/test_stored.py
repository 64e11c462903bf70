"""Files as the commits that name their folders wrote them. Never regenerate them.

In each, `first.jsonl` is a run without expectations, and `e2e update` made `expectations/` of it.
The second run went by those: with 56baa7c on a variant too, and with 4ab8272 after the cause had
been given one of that commit's records of faults.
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
from e2e.isolation.diagnostics import normalise
from e2e.results.changes import Kind, classify
from e2e.results.evidence import Coverage
from e2e.results.expectations import expects
from e2e.results.expectations_file import load_expectations, parse_expectations
from e2e.results.file import read_run
from e2e.results.lines import from_line, to_line

STORED = Path(__file__).with_name("stored")
SECOND_RUNS = ["56baa7c/second.jsonl.gz", "4ab8272/second.jsonl"]
CONFIG = Config({"tuned": Variant("refbackend")})


def holds(new, old):
    """Whether all that is in `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", ["56baa7c/first.jsonl", "4ab8272/first.jsonl", *SECOND_RUNS])
def test_every_field_of_every_line_is_read(name):
    with (gzip.open if name.endswith(".gz") else open)(STORED / name, "rb") as stream:
        header, *lines, end = map(json.loads, stream)
    run = read_run(STORED / name)
    records = run.header, *run.results, *run.harness_errors, *run.skips
    lines.sort(key=lambda line: ["result", "fault", "skip"].index(line["kind"]))
    assert holds([json.loads(to_line(each)) for each in records], [header, *lines])
    assert (Coverage.of(run).cut_short, run.finished) == (False, end["finished"])


def judged(name, folder):
    run = read_run(STORED / name)
    for result in run.results:
        (backend,) = choose_backends([result.backend], CONFIG)
        known = read_expectations(backend, folder, CONFIG, False).of(
            result.case, run.header.toolchain
        )
        yield expects(result, known), result.verdict == "expected"


@pytest.mark.parametrize("name", SECOND_RUNS)
def test_the_expectations_give_the_verdicts_that_they_gave(name):
    now, then = zip(*judged(name, (STORED / name).with_name("expectations")), strict=True)
    assert now == then


def test_a_record_of_a_fault_is_read_as_it_was():
    (known,) = load_expectations(STORED / "4ab8272/expectations/refbackend.toml").causes
    result = read_run(STORED / "4ab8272/second.jsonl").results[1]
    assert (known.fault, known.fault.case) == (result.known_fault, "Uint8Divide_basic")


@pytest.mark.parametrize(
    ("commit", "added"),
    [("56baa7c", "[cause.severity]\nDivideBytes = { call = 1, error = 1.2 }\n"), ("4ab8272", "")],
)
def test_an_update_adds_only_a_missing_severity(tmp_path, commit, added):
    stored = STORED / commit / "expectations"
    folder = shutil.copytree(stored, tmp_path / "expectations")
    assert main(["update", str(STORED / commit / "first.jsonl"), f"--expectations={folder}"]) == 0
    text = (folder / "refbackend.toml").read_text("utf-8")
    assert added in text
    assert text.replace(added, "", 1) == (stored / "refbackend.toml").read_text("utf-8")
    second = next(name for name in SECOND_RUNS if name.startswith(commit))
    assert all(now == then for now, then in judged(second, folder))


def read(**fields):
    return from_line(json.dumps({"kind": "result", "case": "A", "backend": "b", **fields}))


def wrong(detail, **fields):
    mismatch = {"call": 1, "what": "output", "name": "x", "detail": detail, **fields}
    return read(outcome="mismatch", stage="compare", mismatches=[mismatch])


@pytest.mark.parametrize(
    ("detail", "facts"),
    [
        ("info: 1 of 6 values differ, first at [1,2]: eager 1.0, compiled 2.0", ("values", (1, 2))),
        ("x: 1 of 2 values differ, first at [0]: eager 1.0, compiled nan", ("non-finite", (0,))),
        ("x f32[]: 1 of 1 changes differ: eager 1.0, compiled -inf", ("non-finite", ())),
        ("x c64[]: 1 of 1 values differ: eager (1+0j), compiled (nan+nanj)", ("non-finite", ())),
        ("x f32[]: 1 of 1 values differ: eager nan, compiled 0.0", ("values", ())),
        ("x: rounding explains 1%, furthest at [3]: eager 1.0, compiled 1.1", ("values", (3,))),
        ("x is f32[2] in eager, f64[2] compiled", ("type", None)),
        ("x is missing from the compiled program", ("type", None)),
        ("result[1]: eager has none", ("type", None)),
        ("the case's check returned False", ("values", None)),
    ],
)
def test_what_a_mismatch_lacks_comes_from_its_text(detail, facts):
    (mismatch,) = wrong(detail).mismatches
    assert (mismatch.kind, mismatch.index, mismatch.change) == (*facts, "changes" in detail)


def test_what_a_mismatch_states_stands():
    detail = "x: 1 of 2 changes differ, first at [0]: eager 1.0, compiled inf"
    (mismatch,) = wrong(detail, kind="values", index=[1]).mismatches
    assert (mismatch.kind, mismatch.index, mismatch.change) == ("values", (1,), False)


def test_a_kind_that_an_older_file_could_not_show_is_no_regression():
    def with_first(element, **fields):
        detail = f"x f32[2]: 2 of 2 values differ, first at [0]: eager 1.0, compiled {element}"
        return from_line(to_line(wrong(detail, **fields)))  # As after `e2e merge`.

    later, first = (with_first(value, kind="non-finite", index=[0]) for value in (2.0, "nan"))
    assert classify(with_first(2.0), later) is None
    assert classify(with_first(2.0), first) is Kind.WORSE_ANSWER
    assert classify(with_first(2.0, kind="values"), later) is Kind.WORSE_ANSWER


def test_a_signature_loses_the_line_of_the_case_that_it_quoted():
    quoted = "no sym_float, {'stack_trace': 'File \"\", line 26, in Mine"
    cause = {"outcome": "error", "stage": "import", "signature": quoted}
    result = read(**cause, attempts=[cause])
    lines = [f"{key} = {json.dumps(value)}" for key, value in {**cause, "cases": ["A"]}.items()]
    (known,) = parse_expectations("\n".join(["[[cause]]", *lines]), Path("b.toml")).causes
    signatures = {result.signature, result.attempts[0].signature, *known.signatures}
    assert signatures == {normalise(quoted)} == {"no sym_float"}
