"""`e2e update`, on files as people write them."""

import re
import stat
import threading
import tomllib
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.cli import main
from e2e.commands import update as update_command
from e2e.config import load_config
from e2e.errors import UserError
from e2e.results.expectations import expects
from e2e.results.expectations_file import parse_expectations
from e2e.results.file import now, write_run
from e2e.results.records import Cause, Header, Mismatch, Outcome, Result, Run, Stage
from e2e.results.update import updated

PATH = Path("backend.toml")
TOOLS = {"iree": "3.14.0"}
PASS = Cause(Outcome.PASS, None, "")
REFUSED = Cause(Outcome.ERROR, Stage.LOWER, "no lowering")
OTHER = REFUSED._replace(signature="another")
WRONG = Cause(Outcome.MISMATCH, Stage.COMPARE, "input x")
START = 'format = 1\n\n[toolchain]\niree = "3.14.0"\n'
CAUSE = '[[cause]]\noutcome = "error"\nstage = "lower"\nsignature = "no lowering"\n'


def result(case, cause, call=1, kind="values", error=0.5, **more):
    wrong = [Mismatch(call, "input", "x", kind=kind)] if cause.outcome == "mismatch" else []
    return Result(case, "backend", *cause, mismatches=wrong, error=error, **more)


def update(text, *results, base=None):
    return updated(text, PATH, results, TOOLS, True, base)


def is_green(text, *results, base=None, tools=TOOLS):
    expectations = parse_expectations(text, PATH).over(base) if text else base
    return all(expects(each, expectations.of(each.case, tools)) for each in results)


@pytest.mark.parametrize("start", ["", "format = 1\ncause = []\n"])
@pytest.mark.parametrize("causes", [[REFUSED, PASS, REFUSED], [REFUSED, OTHER, WRONG, OTHER]])
def test_a_file_outlives_its_only_cause(start, causes):
    text = start
    for cause in causes:
        text = update(text, result("A", cause)).text
        assert is_green(text, result("A", cause))
    assert text == update("", result("A", causes[-1])).text


@pytest.mark.parametrize(
    "cases", ['["A"]  # why', '"A"  # why', '[\n  "A",  # why\n  "B",\n]', '[\n"A" # why\n,"B"]']
)
def test_a_comment_follows_its_case_to_a_new_signature(cases):
    text = update(f"{START}\n{CAUSE}cases = {cases}\n", result("A", OTHER)).text
    assert text.endswith('signature = "another"\ncases = [\n    "A",  # why\n]\n')
    assert text.count("why") == 1


def test_a_comment_that_goes_with_a_passing_case_is_reported():
    text = f'{START}\n{CAUSE}cases = [\n    # slow\n    "A",  # why\n    "B",\n]\n'
    done = update(text, result("A", PASS))
    assert done.text == f'{START}\n{CAUSE}cases = [\n    "B",\n]\n'
    assert done.comments == {"A": ["# slow", "# why"]}


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_comment_above_a_cause_never_comes_to_stand_above_the_next(gap):
    second = f'\n{CAUSE.replace("no lowering", "another")}cases = ["B"]\n'
    text = f'{START}\n# Of the first.\n{gap}{CAUSE}cases = ["A"]\n{second}'
    done = update(text, result("A", PASS))
    assert (done.text, len(done.emptied)) == (text.replace('["A"]', "[]"), 1)


def test_a_comment_above_the_next_cause_is_not_removed_with_this_one():
    second = f'\n# Of the second.\n{CAUSE.replace("no lowering", "another")}cases = ["B"]\n'
    text = f'{START}\n{CAUSE}cases = ["A"]\n{second}'
    assert update(text, result("A", PASS)).text == START + second


KNOWN = result("A", WRONG, call=3, error=0.00209)


def test_a_severity_is_one_line():
    text = update("", KNOWN).text
    assert text.endswith("]\n[cause.severity]\nA = { call = 3, error = 0.002 }\n")


@pytest.mark.parametrize(
    ("later", "green"),
    [
        ({"call": 3, "error": 0.015}, True),
        ({"call": 4, "error": 0.0002}, True),
        ({"call": 3, "error": 0.0209}, False),
        ({"call": 2, "error": 0.002}, False),
        ({"call": 3, "error": 0.0, "kind": "non-finite"}, False),
        ({"call": 3, "error": 0.0, "kind": "type"}, False),
    ],
)
def test_a_known_wrong_answer_may_vary_but_not_get_worse(later, green):
    text, then = update("", KNOWN).text, result("A", WRONG, **later)
    assert is_green(text, then) is green
    done = update(text, then)
    assert (done.text == text, len(done.worse)) == (green, not green)
    assert is_green(done.text, KNOWN, then)


@pytest.mark.parametrize("garbage", [replace(KNOWN, varies=True), replace(KNOWN, error=3e27)])
def test_garbage_may_be_any_values_but_not_another_shape(garbage):
    text = update("", garbage).text
    assert is_green(text, result("A", WRONG, 3, error=1e38), result("A", WRONG, 3, "non-finite"))
    assert not is_green(text, result("A", WRONG, 3, "type"))


def test_a_file_without_severities_allows_any_until_it_is_updated():
    old = update("", KNOWN).text.partition("[cause.severity]")[0] + 'reason = "Ours."\n'
    worse = result("A", WRONG, kind="type")
    new = update(old, KNOWN).text
    assert (is_green(old, worse), is_green(new, worse), new.startswith(old)) == (True, False, True)


def test_undefined_behaviour_gets_no_severity():
    text = f'{START}\n[[cause]]\noutcome = ["crash", "mismatch"]\ncases = ["A"]\n'
    assert update(text, KNOWN).text == text


STYLES = [
    "",
    "format = 1\ncause = []  # note0\n",
    """cause = [  # note0
        {outcome = "error", stage = "lower", signature = "no lowering", cases = ["A", "B"]},
        {outcome = ["crash", "mismatch"], cases = "C", severity = {C = {call = 2}}},  # note1
    ]
    toolchain = { IREE = "1" }  # note2""",
    '''# note0
    toolchain.iree = "2"  # note1
    # note2

    [[ cause ]]  # note3
    'outcome' = 'mismatch'
    "cases" = [ # note4
      'A', """B""", # note5

      # note6
      "a \\"b\\".c" # note7
      # note8
    ]  # note9
    stage = "compare"
    severity.A = { call = 2 }  # note10
    signature = ["input x", "# ] ["]
    reason = """
    [[cause]]
    cases = ["C"] ""\\"
    """""
    [cause.severity.B]  # note11
    error = 0.001  # note12
    # note13

    [[cause]]
    outcome = "error"
    stage = "lower"
    signature = 'no lowering'
    cases = ["A", "C", "A"]  # note14
    [cause.versions]
    IREE = ">=3"
    # note15''',
    """[[cause]]\r
    outcome = "mismatch"\r
    stage = "compare"\r
    signature = "input x"\r
    cases = ["B"]  # note0\r
    [toolchain]  # note1\r
    # note2\r
    iree = "2"\r
    [cause.severity]  # note3\r
    B = { call = 3, error = 0.1 }  # note4\r
    Gone = { call = 3 }  # note5\r
    """,
]
ENDINGS = st.one_of(
    st.sampled_from([PASS, REFUSED, WRONG, Cause(Outcome.CRASH, Stage.LOWER, "SIGSEGV")]),
    st.sampled_from([PASS, WRONG]),
    st.builds(
        Cause,
        st.sampled_from(list(Outcome)[1:]),
        st.sampled_from(Stage),
        st.text(st.sampled_from("a\"'\\#[]\n\r\t\x00\x7f\u2028é😀 "), max_size=4),
    ),
)
RESULTS = st.builds(
    result,
    st.sampled_from(["A", "B", "C", 'a "b".c']),
    ENDINGS,
    st.integers(1, 3),
    st.sampled_from(["values", "values", "non-finite", "type"]),
    st.none() | st.floats(0, 1e300) | st.floats(0, 1),
    varies=st.sampled_from([False, False, True]),
)
RUNS = st.lists(RESULTS, min_size=1, max_size=4, unique_by=lambda each: each.case)
STEPS = st.lists(st.tuples(RUNS, st.sampled_from(["2", "3.14.0"]), st.booleans()), max_size=6)


def allowed(text, case):
    known = parse_expectations(text, PATH).causes
    return [(str(k), k.reason, k.severities.get(case)) for k in known if case in k.cases]


@given(st.sampled_from(STYLES), st.none() | st.sampled_from(STYLES), STEPS)
def test_any_updates_leave_a_file_that_loads_and_makes_its_run_green(text, base, steps):
    """Also: a second update changes nothing, other cases stay, and no comment is lost unsaid."""
    base = None if base is None else parse_expectations(base, PATH)
    for results, version, whole in steps:
        tools = {"iree": version}
        done = updated(text, PATH, results, tools, whole, base)
        assert is_green(done.text, *results, base=base, tools=tools)
        assert updated(done.text, PATH, results, tools, whole, base).text == done.text
        for case in {"A", "B", "C"} - {each.case for each in results}:
            assert allowed(done.text, case) == allowed(text, case)
        said = done.text + str(done.comments)
        assert sorted(re.findall(r"note\d+", said)) == sorted(re.findall(r"note\d+", text))
        text = done.text


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text('[tool.e2e.backends.tuned]\nbase = "refbackend"\n')
    return tmp_path


def record(*results, backend="tuned"):
    ours = [
        replace(each, backend=backend) if each.backend == "backend" else each for each in results
    ]
    write_run(Path("run.jsonl"), Run(Header(now(), TOOLS), ours))
    assert main(["update", "run.jsonl"]) == 0


def of_the_variant(catalogue=True):
    config = load_config(Path.cwd())
    return read_expectations(choose_backends(["tuned"], config)[0], None, config, catalogue)


def test_a_variant_records_only_how_it_differs_from_its_base(project):
    refusals = [k for k in of_the_variant().causes if k.outcomes == ["error"] and k.cases]
    (fixed, first), (_, second) = [(k.cases[0], k) for k in refusals[:2]]
    same = result(second.cases[0], Cause("error", second.stages[0], second.signatures[0]))
    record(same)
    assert not Path("expectations").exists()

    results = [same, result("New", REFUSED), result(fixed, PASS)]
    record(*results)
    written = tomllib.loads(Path("expectations/tuned.toml").read_text())
    assert sorted((c["outcome"], c["cases"]) for c in written["cause"]) == [
        ("error", ["New"]),
        ("pass", [fixed]),
    ]
    assert all(expects(each, of_the_variant().of(each.case, TOOLS)) for each in results)
    again = result(fixed, Cause("error", first.stages[0], first.signatures[0]))
    assert not expects(again, of_the_variant().of(fixed, TOOLS))

    record(again, result("New", PASS))
    assert "cause" not in tomllib.loads(Path("expectations/tuned.toml").read_text())


def test_a_variant_sees_what_the_same_run_records_for_its_base(project):
    own = result("A", REFUSED, path="cases.py")
    record(own, replace(own, backend="refbackend"))
    assert [file.name for file in Path("expectations").iterdir()] == ["refbackend.toml"]
    assert expects(own, of_the_variant(catalogue=False).of("A", TOOLS))


def test_a_whole_copy_inherits_nothing(project):
    Path("expectations").mkdir()
    Path("expectations/tuned.toml").write_text(f'{CAUSE}cases = ["A"]\n')
    record(result("B", REFUSED))
    assert [known.cases for known in of_the_variant().causes] == [["A", "B"]]


def test_only_a_variant_has_an_overlay():
    with pytest.raises(UserError, match="has no variant of its name"):
        update("overlay = true", result("A", REFUSED))


def test_the_file_keeps_its_mode_and_its_link(project):
    Path("expectations").mkdir()
    Path("shared.toml").write_text(START)
    Path("shared.toml").chmod(0o664)
    Path("expectations/theirs.toml").symlink_to("../shared.toml")
    record(result("A", REFUSED), backend="theirs")
    assert is_green(Path("shared.toml").read_text(), result("A", REFUSED))
    assert stat.S_IMODE(Path("shared.toml").stat().st_mode) == 0o664


STATIC = ["--static-shapes"]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([PASS, REFUSED, OTHER, WRONG]))))
def test_a_run_with_options_changes_nothing_for_runs_without(steps):
    text = START
    for static, cause in steps:
        options, seen = STATIC * static, result("A", cause)
        before = parse_expectations(text, PATH)
        text = updated(text, PATH, [seen], TOOLS, True, None, options).text
        after = parse_expectations(text, PATH)
        for other in (PASS, REFUSED, OTHER, WRONG):
            assert expects(result("A", other), after.of("A", TOOLS, options)) == (other == cause)
        assert not static or after.of("A", TOOLS) == before.of("A", TOOLS)


def test_an_answer_that_is_worse_with_static_shapes_is_allowed_only_there(project):
    mild, bad = result("A", WRONG, error=0.001), result("A", WRONG, error=0.5)
    record(mild, backend="theirs")
    header = Header(now(), {"iree": "4.0"}, options=STATIC)
    write_run(Path("static.jsonl"), Run(header, [replace(bad, backend="theirs")]))
    assert main(["update", "static.jsonl"]) == 0
    known = parse_expectations(Path("expectations/theirs.toml").read_text(), PATH)
    assert expects(bad, known.of("A", TOOLS, STATIC))
    assert (expects(mild, known.of("A", TOOLS)), expects(bad, known.of("A", TOOLS))) == (
        True,
        False,
    )
    assert known.toolchain == TOOLS


def test_a_cause_names_only_options_that_exist():
    with pytest.raises(UserError, match=r"toml:5: `options` cannot be \['--static'"):
        update(f'{CAUSE}options = ["--static"]\ncases = ["A"]\n')


def test_updates_at_once_are_all_recorded(project, monkeypatch):
    names = ["A", "B", "C", "D"]
    all_have_read, waited = threading.Barrier(len(names), timeout=60), set()

    def in_step(text, path, results, *rest):
        if results[0].case not in waited:
            waited.add(results[0].case)
            all_have_read.wait()
        return updated(text, path, results, *rest)

    monkeypatch.setattr("e2e.commands.update.updated", in_step)
    for name in names:
        write_run(Path(name), Run(Header(now(), TOOLS), [result(name, REFUSED)]))
    with ThreadPoolExecutor(len(names)) as threads:
        arguments = [Namespace(results=Path(name), expectations=None) for name in names]
        assert list(threads.map(update_command.run, arguments)) == [0] * len(names)
    (cause,) = tomllib.loads(Path("expectations/backend.toml").read_text())["cause"]
    assert sorted(cause["cases"]) == names
