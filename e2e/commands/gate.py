"""`e2e gate`: whether a change of toolchain is safe."""

import argparse
import traceback
from pathlib import Path

from e2e.files import write_text
from e2e.gate.gate import Gate
from e2e.gate.plan import ROLES
from e2e.gate.render import REPORT, as_markdown, show
from e2e.gate.report import ComparisonReport
from e2e.gate.selection import Selection, add_selection

PASSES_ON = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", required=True, metavar="SPEC", help="the toolchain in use")
    parser.add_argument("--candidate", required=True, metavar="SPEC", help="the one to judge")
    for role in ROLES:
        parser.add_argument(
            f"--{role}-checkout",
            type=Path,
            metavar="DIR",
            help=f"the sources of the {role}'s torch-mlir wheel, for refbackend's passes",
        )
    parser.add_argument("--report", type=Path, metavar="FILE.md", help="also write Markdown")
    parser.add_argument(
        "--accept-expected",
        action="store_true",
        help="do not block on a regression that the expectations record",
    )
    parser.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="the candidate's results; the base's go beside it, with `base-` before the name",
    )
    parser.add_argument(
        "--no-sweep", action="store_true", help="do not add the sweep when torch-mlir has changed"
    )
    add_selection(parser)
    parser.epilog = (
        "A SPEC is `current`, pip requirements in one string, a wheel, a directory to put first "
        "on the import path, or a Python interpreter. Other arguments go to `e2e run`. "
        "Exit status: 0 safe, 1 blocked, 2 no verdict."
    )


def run(args: argparse.Namespace) -> int:
    selection = Selection.from_args(args)
    checkouts = args.base_checkout, args.candidate_checkout
    gate = Gate(
        args.base,
        args.candidate,
        selection,
        args.results,
        args.accept_expected,
        checkouts,
        not args.no_sweep,
    )
    # A bad path shows now, and a gate that is killed does not leave an earlier verdict standing.
    _write(gate.no_verdict("the gate did not finish"), args.report)
    try:
        report = gate.decide()
    except Exception as error:
        # Python's own status for this is 1, which would read as a verdict.
        traceback.print_exc()
        report = gate.no_verdict(f"a harness error: {type(error).__name__}: {error}")
    try:
        _write(report, args.report)
    finally:
        show(report)
    return report.decision


def _write(report: ComparisonReport, path: Path | None) -> None:
    if path:
        REPORT.check(path)
        write_text(path, as_markdown(report))
