"""`e2e operators`: the support table, and what torch-mlir has lowered."""

import argparse
import textwrap
from pathlib import Path

from e2e.errors import UserError
from e2e.results.file import read_run
from e2e.results.lowerings import implemented, lowered
from e2e.results.operators import DIRECTIONS, caveat, support_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS", help="from a run of the full tier")
    parser.add_argument(
        "--upstream",
        type=Path,
        metavar="CHECKOUT",
        help="of torch-mlir; also list what it can lower or decompose, and no case has reached",
    )


def run(args: argparse.Namespace) -> int:
    results = read_run(args.results)
    known = implemented(args.upstream) if args.upstream else {}
    table = support_table(results.results)
    if not table:
        raise UserError(f"{args.results} has no case of an operator: those need --tier full")
    backends = dict.fromkeys(backend for row in table.values() for backend, _ in row)
    columns = [(backend, direction) for backend in sorted(backends) for direction in DIRECTIONS]
    rows = [["operator", *(f"{backend} {direction}" for backend, direction in columns)]]
    rows += [[name, *(str(row.get(c, "-")) for c in columns)] for name, row in table.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())
    if note := caveat(backends):
        print(f"\n{textwrap.fill(note, 100)}")
    if reached := lowered(results.results):
        width = max(map(len, reached))
        print(f"\n{'torch dialect'.ljust(width)}  lowered in")
        for operator, dtypes in reached.items():
            print(f"{operator.ljust(width)}  {' '.join(dtypes)}")
    for what, operators in known.items():
        left = sorted(operators - reached.keys())
        share = f"{len(operators) - len(left)} of the {len(operators)}"
        print(f"\n{share} operators with {what} were lowered.{' These were not:' * bool(left)}")
        print(textwrap.fill(" ".join(left), 100, initial_indent="  ", subsequent_indent="  "))
    if not results.complete:
        print("The run was cut short, so operators may be missing.")
    return 0
