"""The summary of a night, from the same status that the first page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.dashboard.status import Statuses, toolchain_spans
from e2e.dashboard.timeline import ABSENT, Change, History
from e2e.results.changes import Kind, differences, fails_unexpectedly
from e2e.results.evidence import Decision
from e2e.results.records import Run
from e2e.results.severity import why_answer_is_worse
from e2e.text import code, count, first_few, shortened

MAX_LINES = 50
MAX_QUOTE = 300


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    obstacles: Sequence[str] = ()
    regressions: Sequence[str] = ()
    """Lines of Markdown, as are the notes."""
    notes: Sequence[str] = ()

    def markdown(self) -> str:
        headline = {
            Decision.SAFE: "No regression",
            Decision.BLOCKED: count(len(self.regressions), "regression"),
            Decision.NO_VERDICT: "No verdict",
        }[self.decision]
        parts = [f"## {headline}"]
        for lines in (self.notes, [_quote(text) for text in self.obstacles], self.regressions):
            parts.append("\n".join(f"- {line}" for line in first_few(lines, MAX_LINES)))
        return "\n\n".join(filter(None, parts))


def judge(history: History, run: Run, path: Path) -> Judgement:
    """Judge `run`, which the history holds in the file `path`."""
    left_out = [
        f"left out of the history: {_quote(history.public_message(file))}"
        for file in history.left_out
    ]
    number = next((n for n, past in enumerate(history.runs) if past.source.path == path), None)
    if number is None:
        return Judgement(
            Decision.NO_VERDICT, [f"{path.name} is not in the history"], notes=left_out
        )

    night = history.runs[number]
    if night.base == ABSENT:
        notes = ["there is no earlier run of these cases, so the expectations stand in for one"]
        regressions = [
            f"{_test(*result.key)}: {_quote(str(result.cause))}"
            for result in filter(fails_unexpectedly, run.results)
        ]
    else:
        notes = _version_changes(history, number) or ["the toolchain is that of the run before"]
        notes.append(f"fixed: {len(night.fixes):,}; regressed earlier: {len(night.standing):,}")
        worst_first = sorted(night.regressions, key=lambda change: change.kind.rank)
        regressions = [_describe(history, change) for change in worst_first]

    obstacles = [doubt.sentence for doubt in Statuses(history).of(number).obstacles]
    # A regression is news even on a night that is otherwise in doubt.
    otherwise = Decision.NO_VERDICT if obstacles else Decision.SAFE
    decision = Decision.BLOCKED if regressions else otherwise
    return Judgement(decision, obstacles, regressions, [*notes, *left_out])


def _version_changes(history: History, number: int) -> list[str]:
    lines = []
    for span in toolchain_spans(history.runs[number], number):
        before, after = (history.runs[run] for run in span)
        changes = differences(before.header.toolchain, after.header.toolchain)
        changes += after.conditions.changes_since(before.conditions)
        lines += [f"{code(tool)}: {code(old)} to {code(new)}" for tool, old, new in changes]
    return list(dict.fromkeys(lines))


def _describe(history: History, change: Change) -> str:
    line = f"{_test(*history.tests[change.test])}: {change.kind.value}"
    if change.kind is Kind.VANISHED:
        return line
    before, after = (history.result(run, change.test) for run in (change.base, change.latest))
    worse = change.kind is Kind.WORSE_ANSWER and why_answer_is_worse(before, after)
    return f"{line}: {_quote(worse or str(after.cause))}"


def _test(case: str, backend: str) -> str:
    return _quote(f"{case}[{backend}]")


def _quote(text: str) -> str:
    return code(shortened(text, MAX_QUOTE))
