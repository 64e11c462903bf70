"""`python -m e2e.results.faults_page FOLDER`: the records of faults, in Markdown."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from e2e.results.expectations_file import load_expectations
from e2e.results.faults import load_faults
from e2e.results.records import Fault, Outcome

_HEAD = """\
# Faults of the pinned toolchain

Each distinct wrong answer and crash on the versions in `constraints.txt`, by its component.
`e2e run --tier full --case CASE --backend NAME` runs a case, and `e2e reduce` makes a report of it.
A backend is listed if its own expectations have the fault; a variant also has most of its base's.
*Since* is the first bad release, or with "or before" the oldest on which the case fails alike.

This page is drawn from the [records](expectations.md#records-of-faults), which are model-labelled.
Do not edit it: run `python -m e2e.results.faults_page backends/expectations > docs/faults.md`.
"""


def page(folder: Path) -> str:
    faults = load_faults(folder).values()
    backends: dict[str, list[str]] = defaultdict(list)
    crashes = set()
    for path in sorted(folder.glob("*.toml")):
        for known in load_expectations(path).causes:
            if known.fault and known.cases:
                backends[known.fault.name].append(path.stem)
                if {Outcome.CRASH, Outcome.TIMEOUT}.intersection(known.outcomes):
                    crashes.add(known.fault.name)
    lines = [_HEAD]
    for title, crashing in (
        ("Wrong answers", False),
        ("Crashes, hangs and undefined behaviour", True),
    ):
        own = [fault for fault in faults if (fault.name in crashes) == crashing]
        lines += [f"## {title}: {len(own)}\n", *_sections(own, backends)]
    return "\n".join(lines).rstrip() + "\n"


def _sections(faults: Sequence[Fault], backends: Mapping[str, list[str]]) -> Iterator[str]:
    for component in sorted({fault.component for fault in faults}, key=str.lower):
        yield f"### {component}\n"
        yield "| name | fault | smallest case | on | since |\n|---|---|---|---|---|"
        for fault in (fault for fault in faults if fault.component == component):
            report = f" [Report]({fault.link})." if fault.link else ""
            since = fault.first_bad_release or (fault.seen_in and f"{fault.seen_in} or before")
            on = ", ".join(f"`{name}`" for name in dict.fromkeys(backends[fault.name]))
            cells = [f"`{fault.name}`", fault.summary + report, f"`{fault.case}`", on, since]
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        yield ""


if __name__ == "__main__":
    sys.stdout.write(page(Path(sys.argv[1])))
