"""Records of faults: reading them, and that the shipped ones agree with their uses."""

from pathlib import Path

import pytest

from e2e.errors import UserError
from e2e.results.expectations_file import load_expectations
from e2e.results.faults import load_faults
from e2e.results.faults_page import page
from e2e.results.records import Fault, Outcome

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "backends/expectations"
CAUSE = '[[cause]]\noutcome = "crash"\nstage = "run"\nsignature = "s"\nfault = "a"\ncases = ["A"]\n'
RECORD = '[a]\nsummary = "It breaks."\nlink = "https://example.org/1"\n'


def read(folder, *records):
    (folder / "mine.toml").write_text(CAUSE)
    for number, record in enumerate(records):
        (folder / "faults").mkdir(exist_ok=True)
        (folder / f"faults/{number}.toml").write_bytes(record.encode())
    return load_expectations(folder / "mine.toml").causes[0]


@pytest.mark.parametrize("record", [RECORD, "\ufeff\n" + RECORD.replace("\n", "\r\n")])
def test_a_cause_takes_its_reason_and_link_from_the_record(tmp_path, record):
    known = read(tmp_path, record)
    assert known.fault == Fault("a", "It breaks.", link="https://example.org/1")
    assert (known.reason, known.link) == ("It breaks.", "https://example.org/1")


def test_a_file_that_was_copied_without_the_records_still_opens(tmp_path):
    assert read(tmp_path).reason == "a"


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([RECORD.replace("[a]", "[b]")], r"mine.toml:5: no file in .* has a record \[a\]"),
        ([RECORD, RECORD], r"1.toml: there is another record called \[a\]"),
        ([RECORD + 'Case = "A"'], r"in \[a\]: unknown key `Case`"),
        (["[a]"], "missing required field `summary`"),
        ([RECORD + "seen_in = 3.5"], "seen_in"),
        (['a = "It breaks."'], "a record is a table"),
    ],
)
def test_a_mistake_is_named(tmp_path, records, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, *records)


def test_each_shipped_wrong_answer_and_crash_has_a_record_and_each_record_its_case():
    causes = [k for file in SHIPPED.glob("*.toml") for k in load_expectations(file).causes]
    wrong = [
        k for k in causes if {Outcome.MISMATCH, Outcome.CRASH, Outcome.TIMEOUT} & set(k.outcomes)
    ]
    assert [known.cases for known in wrong if not known.fault] == []
    shown = {known.fault.name for known in wrong if known.names(known.fault.case)}
    faults = load_faults(SHIPPED).values()
    assert [f.name for f in faults if f.name not in shown or not f.component] == []


def test_the_manuals_page_is_drawn_from_the_records():
    assert (ROOT / "docs/faults.md").read_text(encoding="utf-8") == page(SHIPPED)
