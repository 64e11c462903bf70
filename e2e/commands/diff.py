"""`e2e diff`: the gate's verdict on two results files."""

import argparse
from pathlib import Path

from e2e.gate.render import show
from e2e.gate.report import Item, gaps, make_report, setup_changes, version_change
from e2e.results.changes import differences
from e2e.results.diff import diff_runs
from e2e.results.file import read_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE", help="results before the change")
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="results after it")
    parser.epilog = "Exit status: 0 safe, 1 blocked, 2 no verdict."


def run(args: argparse.Namespace) -> int:
    base, candidate = read_run(args.base), read_run(args.candidate)
    changes = differences(base.header.toolchain, candidate.header.toolchain, "not loaded")
    toolchain = [version_change(*c) for c in changes] or [Item(["the same versions on both sides"])]
    options = [" ".join(run.header.options) or "none" for run in (base, candidate)]
    if options[0] != options[1]:
        toolchain.append(version_change("run options", *options))
    report = make_report(
        diff_runs(base, candidate),
        toolchain=[*toolchain, *setup_changes(base, candidate)],
        rerun=lambda result, _: result.rerun(candidate.header.options),
        setups=candidate.header.setups,
        not_tested=list(gaps(base, candidate)),
    )
    show(report)
    return report.decision
