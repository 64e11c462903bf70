"""A report as terminal text and as Markdown."""

import os
import sys
from collections.abc import Iterator, Sequence

from e2e.gate.report import ComparisonReport, Item, Quoted
from e2e.ownership import FileKind, starts_with
from e2e.results.evidence import Decision
from e2e.text import code, printable, shortened

# A job summary may have 1 MiB, and GitHub drops the whole of a longer one.
_SECTION_BYTES = 50_000
_QUOTE_CHARACTERS = 1_000
_COLOURS = {Decision.SAFE: 32, Decision.BLOCKED: 31, Decision.NO_VERDICT: 33}
REPORT = FileKind(
    "is not a report of the gate",
    starts_with(r"\Z|## (SAFE|BLOCKED|NO VERDICT)(: .*)?(\s*\Z|\s+### (Toolchain|Why there is))"),
)


def show(report: ComparisonReport) -> None:
    text = as_text(report)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[1;{_COLOURS[report.decision]}m" + text.replace("\n", "\x1b[0m\n", 1)
    print(text, end="", flush=True)


def as_text(report: ComparisonReport) -> str:
    lines = [report.headline]
    for section in report.sections:
        lines += ["", section.title, *_text(section.items, "  ")]
    return "\n".join(lines) + "\n"


def as_markdown(report: ComparisonReport) -> str:
    lines = [f"## {report.headline}"]
    for section in report.sections:
        lines += ["", f"### {section.title}", ""]
        size = 0
        for line in _markdown(section.items, ""):
            size += len(line.encode())
            if size > _SECTION_BYTES:
                lines.append("- ... and more: `e2e diff` on the two results files lists all")
                break
            lines.append(line)
    return "\n".join(lines) + "\n"


def _text(items: Sequence[Item], indent: str) -> Iterator[str]:
    for item in items:
        yield indent + printable("".join(item.line))
        yield from _text(item.children, indent + "  ")
        if item.command:
            yield f"{indent}  rerun:  {printable(item.command(False))}"


def _markdown(items: Sequence[Item], indent: str) -> Iterator[str]:
    for item in items:
        yield f"{indent}- " + "".join(map(_part, item.line))
        yield from _markdown(item.children, indent + "  ")
        if item.command:
            yield f"{indent}  - rerun: {code(item.command(True))}"


def _part(text: str) -> str:
    return code(shortened(text, _QUOTE_CHARACTERS)) if isinstance(text, Quoted) else text
