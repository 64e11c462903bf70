"""What a report may claim, and how it holds other people's text."""

import pytest
from markdown_it import MarkdownIt

from e2e.reduce.blame import Blame
from e2e.reduce.report import BugReport
from e2e.reduce.verify import ScriptRun
from e2e.results.records import Mismatch, Outcome, Result, Stage
from e2e.sketch.records import Origin, Step

WRONG = Result("A", "b", Outcome.MISMATCH, Stage.COMPARE, mismatches=[Mismatch(1, "input", "x")])
REFUSED = Result("A", "b", Outcome.ERROR, Stage.LOWER, "failed to legalize operation 'a.b'")
CRASHED = Result("A", "b", Outcome.CRASH, Stage.RUN, "SIGSEGV")
HUNG = Result("A", "b", Outcome.TIMEOUT, Stage.RUN)


@pytest.mark.parametrize(
    ("failed", "ran"),
    [
        (WRONG, ScriptRun(1, "WRONG argument 0 after call 1")),
        (
            REFUSED,
            ScriptRun(1, "f.mlir:1:2: error: failed to legalize operation 'a.b' that was illegal"),
        ),
        (CRASHED, ScriptRun(-11, "")),
        (WRONG, ScriptRun(1, "EXEC @main\n[FAILED] result[0]: element at index 1")),
        (CRASHED, ScriptRun(245, "")),
        (HUNG, ScriptRun(124, "")),
    ],
)
def test_a_script_must_fail_for_the_same_reason(failed, ran):
    assert ran.shows(failed)
    assert not ScriptRun(1, "NameError: name 'x' is not defined").shows(failed)
    assert not ScriptRun(0, ran.output).shows(failed)


def test_a_script_that_dies_of_something_else_shows_nothing():
    asserted = Result("A", "b", Outcome.CRASH, Stage.LOWER, "SIGABRT: LLVM ERROR: no parent")
    assert ScriptRun(-6, "LLVM ERROR: no parent").shows(asserted)
    assert ScriptRun(134, "LLVM ERROR: no parent").shows(asserted)
    assert not ScriptRun(-6, "LLVM ERROR: no type").shows(asserted)
    assert not ScriptRun(-9, "").shows(asserted)


def test_text_stays_text(tmp_path):
    hostile = "```\n<img src=x> [link](x) **bold**\n````"
    report = BugReport(
        Result("A", "b", Outcome.ERROR, Stage.LOWER, hostile, hostile), {"v": "`<b>`"}
    )
    report.culprit = Step("", hostile, Origin("<i>`.py", 1, hostile))
    report.script, report.files = ScriptRun(1, hostile), {"<img>.mlir": hostile}
    report.commands = report.test_text = hostile
    report.test = "<img>.py", "It was run."
    report.write(tmp_path)
    for name in ("report.md", "details.md"):
        html = MarkdownIt().render((tmp_path / name).read_text())
        assert "&lt;img src=x&gt; [link](x) **bold**" in html
        assert not any(tag in html for tag in ("<img", "<a ", "<b>", "<i>", "<strong>bold"))


def test_another_backends_cause_is_in_the_details_alone(tmp_path):
    report = BugReport(REFUSED, {}, blame=Blame(["toy"], ""))
    report.evidence = [("b", "toy", "fails", ""), ("c", "toy", "fails another way", "x | y")]
    report.write(tmp_path)
    rows = "| `b` | toy | fails |\n| `c` | toy | fails another way: `x \\| y` |\n"
    assert rows in (tmp_path / "details.md").read_text()
    assert "x | y" not in (tmp_path / "report.md").read_text().replace("\\", "")
