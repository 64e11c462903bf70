"""`report.md`, ready to file upstream, and `details.md`, which is in our own terms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from e2e.backend.recording import Diagnosis
from e2e.files import write_text
from e2e.isolation import diagnostics
from e2e.reduce.blame import Blame
from e2e.reduce.verify import ScriptRun
from e2e.rendering import render
from e2e.results.records import NOUNS, Outcome, Result
from e2e.results.same_failure import BEHIND_OPERAND
from e2e.sketch.records import Step
from e2e.text import code

_MOST_IR, _MOST_OUTPUT_LINES = 6000, 8
HEADLINES = {
    Outcome.MISMATCH: "Wrong result",
    Outcome.ERROR: "Error",
    Outcome.CRASH: "Crash",
    Outcome.TIMEOUT: "Hang",
}


@dataclass
class BugReport:
    """Filled in as things are found out, so that it can be written at any moment."""

    failed: Result
    versions: Mapping[str, str]
    tools: Sequence[str] = ()
    """The projects that the program goes through."""
    notes: list[str] = field(default_factory=list)
    """In Markdown."""
    since: str = ""
    """A sentence on the first bad release."""
    program: str = ""
    reduction: str = ""
    culprit: Step | None = None
    flags: list[str] | None = None
    """The fewest of the backend's own that show the failure; None if it has none."""
    blame: Blame | None = None
    evidence: list[tuple[str, str, str, str]] = field(default_factory=list)
    """Each backend, its components, its standing, and its cause if that is another."""
    script: ScriptRun | None = None
    """How `run.sh` ended."""
    commands: str = ""
    """Those of `run.sh`, if they are the compiler's own."""
    files: dict[str, str] = field(default_factory=dict)
    """The text of those that they read."""
    short_script: str = ""
    """The text of `repro.py`, if there is one."""
    diagnosis: Diagnosis | None = None
    test: tuple[str, ...] = ()
    """The file of a regression test, and how it was tried."""
    test_text: str = ""

    def write(self, folder: Path) -> None:
        for name in ("report.md", "details.md"):
            write_text(folder / name, render("e2e.reduce", f"{name}.jinja", report=self))

    @property
    def verified(self) -> bool:
        return self.script is not None and self.script.shows(self.failed)

    @property
    def title(self) -> str:
        at = f" at {code(self.culprit.operator)}" if self.culprit else ""
        at = f" in {self.diagnosis.step}" if self.diagnosis and self.diagnosis.step else at
        tools = " and ".join([tool for tool in self.tools if tool != "PyTorch"] or self.tools)
        return f"{HEADLINES[self.failed.outcome]}{at}{f' with {tools}' if tools else ''}"

    @property
    def needs(self) -> str:
        """In Markdown."""
        return " and ".join(map(code, self.flags or ())) or "none"

    @property
    def message(self) -> str:
        return _without_folders(self.failed.message)

    @property
    def symptom(self) -> str:
        """In the words of PyTorch and the compiler alone."""
        failed = self.failed
        if not failed.mismatches:
            return _without_folders(failed.signature.removesuffix(BEHIND_OPERAND))
        first = [each for each in failed.mismatches if each.call == failed.mismatches[0].call]
        return "\n".join(f"after call {m.call}, {NOUNS[m.what]}{m.detail}" for m in first[:3])

    @property
    def script_output(self) -> str:
        """From the line that names the failure."""
        lines = diagnostics.excerpt(self.script.output if self.script else "").splitlines()
        first = (n for n, line in enumerate(lines) if re.search(r"error: |^\[FAILED\]", line))
        return _without_folders("\n".join(lines[next(first, 0) :][:_MOST_OUTPUT_LINES]))

    @property
    def step(self) -> str:
        """In Markdown."""
        step = self.diagnosis and self.diagnosis.step
        return f"It begins in {step}." if step else "The evidence does not decide in which step."

    @property
    def step_ir(self) -> str:
        ir = self.diagnosis.ir if self.diagnosis else ""
        return ir if len(ir) < _MOST_IR else ""

    @property
    def culprit_heading(self) -> str:
        wrong = self.failed.outcome is Outcome.MISMATCH
        return "First operation to go wrong" if wrong else "Operation that brings it on"

    @property
    def place(self) -> str:
        origin = self.culprit.origin if self.culprit else None
        if origin is None:
            return ""
        return f"{origin.role} {code(f'{Path(origin.file).name}:{origin.line}')}".lstrip()


def _without_folders(text: str) -> str:
    """The reporter's own folders mean nothing upstream."""
    return re.sub(r"(?<![\w.:/])/(?:[\w.+~@-]+/)+(?=[\w.+-])", "", text)
