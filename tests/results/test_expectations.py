from pathlib import Path

import pytest

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.config import Config, Variant
from e2e.errors import UserError
from e2e.results.expectations import is_expected
from e2e.results.expectations_file import load_expectations, parse_expectations
from e2e.results.records import Cause, Outcome, Result, Stage, Verdict
from e2e.results.update import updated

PATH = Path("backend.toml")
TEXT = """\
format = 1

[toolchain]
iree = "3.14.0"

# Reported upstream.
[[cause]]
outcome = "error"
stage = "lower"
signature = "no lowering"
reason = "Not written yet."
cases = [
    "A",
    "B",  # the small one
]

[[cause]]
outcome = "mismatch"
stage = "compare"
signature = "input x"
versions = { iree = ">=3.6,<3.9" }
cases = ["Ranged"]

[[cause]]
outcome = ["crash", "mismatch", "pass"]
cases = ["Undefined"]
"""
NOW, OLD = {"iree": "3.14.0"}, {"iree": "3.7.0"}
PASS = Cause(Outcome.PASS, None, "")
REFUSED = Cause(Outcome.ERROR, Stage.LOWER, "no lowering")
WRONG = Cause(Outcome.MISMATCH, Stage.COMPARE, "input x")


@pytest.mark.parametrize(
    ("case", "cause", "toolchain", "expected"),
    [
        ("A", REFUSED, NOW, True),
        ("A", PASS, NOW, False),
        ("A", WRONG, NOW, False),
        ("A", REFUSED._replace(outcome=Outcome.CRASH), NOW, False),
        ("A", REFUSED._replace(stage=Stage.COMPILE), NOW, False),
        ("A", REFUSED._replace(signature="another"), NOW, False),
        ("Unlisted", PASS, NOW, True),
        ("Unlisted", REFUSED, NOW, False),
        ("Ranged", WRONG, OLD, True),
        ("Ranged", WRONG, NOW, False),
        ("Ranged", PASS, NOW, True),
        ("Undefined", WRONG, NOW, True),
        ("Undefined", PASS, NOW, True),
        ("Undefined", REFUSED, NOW, False),
    ],
)
def test_outcome_stage_and_signature_must_all_agree(case, cause, toolchain, expected):
    assert is_expected(cause, parse_expectations(TEXT, PATH).of(case, toolchain)) is expected


@pytest.mark.parametrize(
    ("stage", "signature", "expected"),
    [
        (Stage.LOWER, "SIGABRT: LLVM ERROR: out of memory", True),
        (Stage.LOWER, "out of memory", True),
        (Stage.RUN, "SIGSEGV", False),
    ],
)
def test_a_known_memory_fault_may_end_in_another_crash_of_its_stage(stage, signature, expected):
    text = TEXT.replace('"error"', '"crash"').replace("no lowering", "SIGSEGV")
    known = parse_expectations(text, PATH).of("A", NOW)
    assert is_expected(Cause(Outcome.CRASH, stage, signature), known) is expected


def test_a_package_is_named_as_to_pip():
    expectations = parse_expectations(TEXT.replace("{ iree =", "{ IREE_Base ="), PATH)
    assert is_expected(WRONG, expectations.of("Ranged", {"iree-base": "3.7.0"}))
    assert not is_expected(WRONG, expectations.of("Ranged", {"iree-base": "3.9.0"}))


def test_a_bom_and_crlf_are_fine(tmp_path):
    path = tmp_path / PATH
    path.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_expectations(path).causes == parse_expectations(TEXT, PATH).causes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('stage = "lower"', "stage = lower", ":9: not valid TOML"),
        ('"error"', '"eror"', ":8: `outcome` cannot be 'eror': there are: pass, mismatch"),
        ('"Not written yet."', "3", ":11: `reason` cannot be 3: Expected `str"),
        ('"3.14.0"', "3.14", ":3: `toolchain` cannot be .*: Expected `str`"),
        ('cases = ["Undefined"]', "", ":24: .* missing required field `cases`"),
        ("reason =", "raeson =", ":11: unknown key `raeson`"),
        ('signature = "input x"\n', "", ":17: this cause has no `signature`"),
        (">=3.6,<3.9", "3.6 to 3.9", ":21: .*'3.6 to 3.9'; a version range is like"),
        ('["Ranged"]', '["Ranged"]\n[cause.severity]\nRanged = 3', ":24: the severity of Ranged"),
        ('["Ranged"]', '["Ranged"]\n[cause.severity]\nlink = ""', ":24: `link` must stand above"),
        ('["Ranged"]', '["Ranged"]\nseverity.Ranged = { where = "f" }', ":17: the severity of"),
        ('["Ranged"]', '["Ranged"]\nseverity.Ranged = { kinds = ["nan"] }', ":17: the severity of"),
        ('"error"', '"pass"', ":8: a cause needs an `outcome` other than pass"),
        ('["Ranged"]', "[" * 5000, ": a value is nested too deeply"),
        ("format = 1", "format = 2", ":1: format 2 is newer"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(UserError, match=f"^backend.toml{message}"):
        parse_expectations(TEXT.replace(old, new), PATH)


def update(text=TEXT, whole=False, toolchain=NOW, verdict=Verdict.UNEXPECTED, **causes):
    results = [Result(case, "backend", *cause, verdict=verdict) for case, cause in causes.items()]
    return updated(text, PATH, results, toolchain, whole).text


def test_an_update_with_nothing_new_changes_nothing():
    assert update(A=REFUSED, Undefined=WRONG, Unlisted=PASS) == TEXT


def test_a_partial_update_touches_only_its_cases_and_keeps_what_people_wrote():
    assert update(A=PASS) == TEXT.replace('    "A",\n', "")


def test_a_known_refusal_takes_in_a_new_case():
    (known,) = parse_expectations(update(C=REFUSED), PATH).of("C", NOW)
    assert (known.reason, known.cases) == ("Not written yet.", ["A", "B", "C"])


def test_a_changed_failure_moves_to_a_cause_of_its_own():
    (known,) = parse_expectations(update(A=WRONG), PATH).of("A", NOW)
    assert (known.admits(WRONG), known.reason) == (True, "")


def test_a_flaky_result_is_not_recorded():
    assert update(verdict=Verdict.FLAKY, A=WRONG) == TEXT


@pytest.mark.parametrize(("whole", "version"), [(False, "3.14.0"), (True, "4.0.0")])
def test_only_a_whole_run_moves_the_toolchain(whole, version):
    text = update(whole=whole, toolchain={"iree": "4.0.0"}, A=REFUSED)
    assert parse_expectations(text, PATH).toolchain == {"iree": version}


def test_line_ends_and_awkward_signatures_survive():
    awkward = REFUSED._replace(signature="""a "b" \\ 'c' # [[cause]] é""")
    text = update(TEXT.replace("\n", "\r\n"), C=awkward)
    assert text.count("\n") == text.count("\r\n")
    assert is_expected(awkward, parse_expectations(text, PATH).of("C", NOW))


def test_a_variant_of_a_variant_goes_by_the_nearest_file_that_names_a_case(tmp_path):
    def cause(signature, *cases):
        fields = f'outcome = "error"\nstage = "compile"\nsignature = "{signature}"'
        return f"[[cause]]\n{fields}\ncases = {list(cases)}\n"

    (tmp_path / "iree-llvm-cpu.toml").write_text(cause("base", "A", "B", "C"))
    (tmp_path / "iree-llvm-cpu-o3.toml").write_text("overlay = true\n" + cause("o3", "A", "B"))
    (tmp_path / "mine.toml").write_text("overlay = true\n" + cause("mine", "A"))
    config = Config({"mine": Variant("iree-llvm-cpu-o3", ("--flag",))})
    known = read_expectations(*choose_backends(["mine"], config), tmp_path, config, True)
    found = [[each.signatures[0] for each in known.of(case, {})] for case in "ABC"]
    assert found == [["mine"], ["o3"], ["base"]]
