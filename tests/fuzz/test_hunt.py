"""Hunting on the real compiler."""

import math

import pytest

from e2e.fuzz.hunt import Hunt
from e2e.fuzz.known import known_causes
from e2e.progress import Status
from e2e.results.expectations import Expectations, Known
from e2e.results.records import Outcome, Stage

# Programs 4 and 7 of this seed assign through an empty mask, which aborts; the five others pass.
SEED = 1


@pytest.fixture
def trials(trials_for):
    return trials_for("refbackend")


def hunt(trials, folder, programs, case, cause=None):
    cause = cause or Known([Outcome.CRASH], [Stage.RUN], ["SIGABRT: out-of-bounds access"], [case])
    hunting = Hunt(trials, SEED, known_causes(trials, Expectations([cause])), folder, Status())
    hunting.run(math.inf, programs)
    return hunting.tally


def test_a_new_cause_is_reduced_once_though_a_known_one_has_its_signature(trials, tmp_path):
    tally = hunt(trials, tmp_path, 7, "IndexPutNegative_basic")
    assert (tally.passed, tally.set_aside, tally.unjudged) == (5, {"program-4": 1}, [])
    (finding,) = tally.findings
    assert finding.endswith("with tensor index, write to argument")
    report = (tmp_path / "program-4/report.md").read_text()
    assert " to 1 operation," in report
    assert "`python repro.py` shows the failure" in report
    assert (tmp_path / "program-4/original.py").is_file()
    assert len((tmp_path / "log.txt").read_text().splitlines()) == 7


def test_a_cause_in_the_catalogue_is_set_aside(trials, tmp_path):
    tally = hunt(trials, tmp_path, 4, "AssignThroughEmptyMask_basic")
    assert (tally.set_aside, tally.findings) == ({"AssignThroughEmptyMask_basic": 1}, [])
    assert [path.name for path in tmp_path.iterdir()] == ["log.txt"]


def test_undefined_behaviour_is_set_aside_though_it_has_no_signature(trials, tmp_path):
    case = "AssignThroughEmptyMask_basic"
    tally = hunt(
        trials, tmp_path, 4, case, Known([Outcome.CRASH, Outcome.MISMATCH], [], [], [case])
    )
    assert (tally.set_aside, tally.findings) == ({case: 1}, [])


def test_an_ending_that_the_expectations_do_not_admit_is_not_known(trials):
    cause = Known([Outcome.MISMATCH, Outcome.PASS], [], [], ["AssignThroughEmptyMask_basic"])
    assert known_causes(trials, Expectations([cause])) == {}
