"""Whether a night goes red, by the same comparison that the first page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from e2e.dashboard.history import ABSENT, Change, History
from e2e.results.diff import Decision, Kind, always_passes, obstacles_in
from e2e.results.records import Outcome, Run, Verdict
from e2e.text import code, count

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
            more = [f"and {len(lines) - MAX_LINES:,} more"] * (len(lines) > MAX_LINES)
            parts.append("\n".join(f"- {line}" for line in [*lines[:MAX_LINES], *more]))
        return "\n\n".join(filter(None, parts))


def judge(history: History, run: Run, name: str) -> Judgement:
    """Judge `run`, which the history holds in the file called `name`."""
    left_out = [f"left out of the history: {_quote(f.public_message)}" for f in history.left_out]
    entry = next((entry for entry in history.runs if entry.name == name), None)
    if entry is None:
        return Judgement(Decision.NO_VERDICT, [f"{name} is not in the history"], notes=left_out)

    if entry.base == ABSENT:
        notes = ["there is no earlier run of these cases, so the expectations stand in for one"]
        regressions = [
            f"{_test(*result.key)}: {_quote(str(result.cause))}"
            for result in run.results
            if result.verdict is not Verdict.EXPECTED and not always_passes(result)
        ]
    else:
        before, after = history.runs[entry.base].header.toolchain, run.header.toolchain
        notes = [
            f"{code(tool)}: {code(before.get(tool, 'absent'))} to {code(after.get(tool, 'absent'))}"
            for tool in sorted({*before, *after})
            if before.get(tool) != after.get(tool)
        ] or ["the toolchain is that of the run before"]
        notes.append(f"fixed: {len(entry.fixes):,}; regressed earlier: {len(entry.standing):,}")
        worst_first = sorted(entry.regressions, key=lambda change: list(Kind).index(change.kind))
        regressions = [_describe(history, change) for change in worst_first]

    obstacles = list(obstacles_in(run, "the run"))
    if all(result.outcome is Outcome.INVALID for result in run.results):
        obstacles.append("no case judged a compiler")
    otherwise = Decision.NO_VERDICT if obstacles else Decision.SAFE
    decision = Decision.BLOCKED if regressions else otherwise
    return Judgement(decision, obstacles, regressions, [*notes, *left_out])


def _describe(history: History, change: Change) -> str:
    line = f"{_test(*history.tests[change.test])}: {change.kind.value}"
    if change.after == ABSENT:
        return line
    return f"{line}: {_quote(str(history.endings[change.after].state.cause))}"


def _test(case: str, backend: str) -> str:
    return _quote(f"{case}[{backend}]")


def _quote(text: str) -> str:
    return code(text if len(text) <= MAX_QUOTE else f"{text[:MAX_QUOTE]}...")
