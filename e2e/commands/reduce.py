"""`e2e reduce`: from a failing case to a minimal bug report."""

import argparse
import contextlib
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.commands.arguments import add_case, add_output, files_with, minutes
from e2e.config import load_config
from e2e.isolation.listing import CaseInfo, Wanted, case_named
from e2e.ownership import new_folder
from e2e.progress import Status
from e2e.reduce.evidence import others_to_ask
from e2e.reduce.reduction import NothingToReduce, Reduced, deadline_in, reduce_case
from e2e.reduce.report_trials import ReportTrials
from e2e.sketch.printing import statements
from e2e.text import code, printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_case(parser, "the name of a case that fails")
    parser.add_argument("--backend", required=True, metavar="NAME", help="the one it fails on")
    add_output(parser)
    parser.add_argument(
        "--minutes", type=minutes, default=5, metavar="M", help="stop shrinking then (default: 5)"
    )
    parser.epilog = "Exit status: 0 if run.sh was seen to show the failure, 1 if not."


def run(args: argparse.Namespace) -> int:
    deadline = deadline_in(args.minutes)
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    files = files_with(args.case, args.file)
    try:
        with (
            new_folder(args.output),
            Status() as status,
            contextlib.closing(
                ReportTrials(backend, others_to_ask(backend), config, files)
            ) as trials,
        ):
            cases = trials.supervisor.list_cases(files, wanted=Wanted([args.case]))
            info = case_named(args.case, cases, args.file)
            reduced = reduce_case(trials, info, args.output, deadline, status)
            _date(reduced, info, trials, args.output)
    except NothingToReduce as reason:
        print(*map(printable, str(reason).splitlines()), sep="\n")
        return 1
    print(*map(printable, summary(reduced, args.output)), sep="\n")
    return 130 if reduced.interrupted else 0 if reduced.report.verified else 1


def _date(reduced: Reduced, info: CaseInfo, trials: ReportTrials, folder: Path) -> None:
    """From the record of the fault, if the expectations name one for this very failure."""
    expectations = read_expectations(trials.backend, None, trials.config, info.in_catalogue)
    for known in expectations.of(info.name, trials.toolchain):
        if known.fault and known.admits(reduced.original.cause):
            if first := known.fault.first_bad_release:
                reduced.report.since = f"Its first bad release is {code(first)}."
            elif seen := known.fault.seen_in:
                reduced.report.since = f"It is already in {code(seen)}."
            reduced.report.notes.append(f"It is recorded as {code(known.fault.name)}.")
            reduced.report.write(folder)


def summary(reduced: Reduced, folder: Path) -> list[str]:
    report, methods = reduced.report, reduced.sketch.methods if reduced.sketch else {}
    lines = [f"    {line}" for method in methods.values() for line in statements(method)][-20:]
    lines += report.message.splitlines()[:3]
    if culprit := report.culprit:
        lines.append(f"{report.culprit_heading.lower()}: {culprit.operator}")
        if culprit.origin:
            lines.append(f"  from {culprit.origin}")
    if report.flags is not None:
        lines.append(f"flags needed: {' '.join(report.flags) or 'none'}")
    if report.blame:
        lines += [f"at fault: {report.blame}", f"  {report.blame.reason}"]
    if report.diagnosis:
        lines += [f"step: {report.diagnosis.step or 'undecided'}", f"  {report.diagnosis.evidence}"]
    lines += [f"regression test: {folder / name}" for name in report.test[:1]]
    lines += filter(None, [report.since, *report.notes])
    if report.script:
        shows = "shows" if report.verified else "does NOT show"
        lines.append(f"{folder / 'run.sh'} {shows} the failure ({report.script.ending})")
    return [*lines, f"report: {folder / 'report.md'}"]
