"""Hunting on the real compiler."""

import math
import re

import pytest

from e2e.fuzz import generator
from e2e.fuzz.fingerprint import Fingerprint
from e2e.fuzz.hunt import Hunt
from e2e.fuzz.known import KnownCauses, recorded
from e2e.progress import Status
from e2e.results.expectations import Expectations, Known
from e2e.results.records import Outcome, Stage
from tests import builds
from tests.as_user import e2e
from tests.reduce.trials import write_case

EMPTY_MASK = "AssignThroughEmptyMask_basic"
ABORT = [Outcome.CRASH], [Stage.RUN], ["SIGABRT: out-of-bounds access"]
BURIED = """
    @function_case(lambda tu: (tu.rand(2, 3), tu.rand(2, 3) > 2))
    def {name}(x, mask):
        y = x.{operator}()
        x[mask] = 7
        return y * 2
"""


@pytest.fixture
def trials(trials_for):
    return trials_for("refbackend")


@pytest.fixture
def hunt(trials, tmp_path, monkeypatch):
    """Hunts with two programs, each of which assigns through an empty mask beside other work."""
    sketches = []
    for operator in ("exp", "tanh"):
        name = f"Buried_{operator}_{tmp_path.name}"
        case = write_case(tmp_path, name, BURIED.format(name=name, operator=operator))
        sketches.append(trials.lift(case, "functions"))
    call = trials.supervisor.call

    def given(function, *arguments):
        if function.endswith(generator.generate.__name__):
            return sketches[arguments[1] - 1], trials.facts(sketches[arguments[1] - 1])
        return call(function, *arguments)

    def run(*causes):
        monkeypatch.setattr(trials.supervisor, "call", given)
        hunting = Hunt(1, recorded(trials, Expectations(causes)), tmp_path / "out", Status())
        hunting.run(trials, math.inf, 2)
        return hunting.tally

    return run


def test_a_new_cause_is_kept_once_though_a_known_one_has_its_signature(hunt, tmp_path):
    tally = hunt(Known(*ABORT, ["ReciprocalOfZero_basic"]))
    assert (tally.set_aside, tally.unjudged) == ({"program-1": 1}, [])
    (finding,) = tally.findings
    assert str(finding.fingerprint) == "crash at run with tensor index, write to argument"
    assert finding.best.sketch.operations == 1
    assert ".exp()" in (tmp_path / "out/program-1/original.py").read_text()
    assert len((tmp_path / "out/log.txt").read_text().splitlines()) == 2


@pytest.mark.parametrize("ending", [ABORT, ([Outcome.CRASH, Outcome.MISMATCH], [], [])])
def test_a_cause_in_the_catalogue_is_set_aside_with_or_without_a_signature(hunt, tmp_path, ending):
    tally = hunt(Known(*ending, [EMPTY_MASK]))
    assert (tally.set_aside, tally.findings) == ({EMPTY_MASK: 2}, [])
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["log.txt"]


def test_an_ending_that_the_expectations_do_not_admit_is_not_known(trials):
    cause = Known([Outcome.MISMATCH, Outcome.PASS], [], [], [EMPTY_MASK])
    assert recorded(trials, Expectations([cause])) == KnownCauses()


def test_a_variant_knows_a_fault_of_its_base_though_it_lists_the_case_too(trials):
    cause = Known([Outcome.MISMATCH], [Stage.COMPARE], ["output result"], ["TanhGelu_basic"])
    known = recorded(trials, Expectations([cause], overlay=True).over(Expectations([cause])))
    assert {found.flagged for found in known.causes} == {False, True}


def test_a_fault_of_rare_values_or_dtypes_hides_no_other_of_its_operator(trials):
    cases = ["ClampNan_basic", "NearZero_tanh", "SubtractFromNumber_f64", "TanhGelu_basic"]
    cause = Known([Outcome.MISMATCH], [Stage.COMPARE], ["output result"], cases)
    known = recorded(trials, Expectations([cause]))

    def name(operator, **dtype):
        return known.name_of(Fingerprint("wrong values", frozenset({operator}), **dtype))

    assert [name("clamp"), name("tanh"), name("sub")] == [None] * 3
    at_extremes = Fingerprint("wrong values for extreme operands", frozenset({"tanh"}))
    assert known.name_of(at_extremes) == "NearZero_tanh"
    assert frozenset({"tanh"}) not in known.patterns
    assert name("sub", without_f32=True) == "SubtractFromNumber_f64"
    assert name("gelu") == name("gelu", without_f32=True) == "TanhGelu_basic"


def test_a_bug_planted_on_a_pair_of_operators_is_found_and_written_up(tmp_path):
    bug = builds.PAIR_BUG.format(first="abs.default", second="add.Tensor", instead="sub.Tensor")
    builds.build(tmp_path / "site", "extras/fx_importer.py", bug)
    (tmp_path / "none").mkdir()  # With nothing to steer by, the first program has that pair.
    options = ["--programs=2", "-n2", "-oout", "--expectations=none"]
    status, printed = e2e(tmp_path, "fuzz", "--backend=refbackend", *options)
    assert status == 1, printed
    (folder,) = re.findall(r"new: (\S+): wrong values with abs, add\n", printed)
    assert "That ends with exit status 1" in (tmp_path / folder / "report.md").read_text()
    assert (tmp_path / "out/summary.txt").read_text().startswith("2 programs: ")
