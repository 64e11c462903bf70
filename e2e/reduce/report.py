"""`report.md`, ready to file upstream, and `details.md`, which is in our own terms."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from e2e.files import write_text
from e2e.isolation import diagnostics
from e2e.reduce.blame import Blame
from e2e.reduce.verify import ScriptRun
from e2e.rendering import render
from e2e.results.records import Outcome, Result
from e2e.results.same_failure import BEHIND_OPERAND
from e2e.sketch.records import Step
from e2e.text import code

_NOUNS = {"output": "", "input": "the argument ", "state": "the module's ", "layer": "the layer "}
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
    short_script: str = ""
    """The text of `repro.py`, if it is short enough to go into the report."""
    commands: list[tuple[str, str]] = field(default_factory=list)
    mlir: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        for name in ("report.md", "details.md"):
            write_text(folder / name, render("e2e.reduce", f"{name}.jinja", report=self))

    @property
    def verified(self) -> bool:
        return self.script is not None and self.script.shows(self.failed)

    @property
    def title(self) -> str:
        at = f" at {code(self.culprit.operator)}" if self.culprit else ""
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
        return "\n".join(f"after call {m.call}, {_NOUNS[m.what]}{m.detail}" for m in first[:3])

    @property
    def script_output(self) -> str:
        return _without_folders(diagnostics.excerpt(self.script.output if self.script else ""))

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
