"""`e2e list`: case names, one a line."""

import argparse
import contextlib
import sys
import textwrap
from pathlib import Path

from e2e.config import load_config
from e2e.isolation.listing import CATALOGUE, Wanted, case_files, without_cases
from e2e.isolation.memory import limit_gb
from e2e.isolation.supervisor import Supervisor
from e2e.plugin.options import add_operator
from e2e.results.records import TIERS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="FILE_OR_DIR", help="in place of the catalogue"
    )
    parser.add_argument("--tier", choices=TIERS, help="default: default, or full with --operator")
    add_operator(parser.add_argument)
    parser.add_argument("--calls", action="store_true", help="show each generated case's call too")


def run(args: argparse.Namespace) -> int:
    args.tier = args.tier or ("full" if args.operator else "default")
    files = case_files(args.paths or [CATALOGUE], args.tier)
    wanted = Wanted([""] * (args.tier == "full"), operators=args.operator)
    limit = limit_gb(load_config(Path.cwd()).memory_limit_gb)
    skipped: dict[Path, str] = {}
    with contextlib.closing(Supervisor([], limit, files=files)) as supervisor:
        cases = supervisor.list_cases(files, skipped.__setitem__, wanted)
    for file, reason in skipped.items():
        print(f"{file} is skipped: {reason}", file=sys.stderr)
    for warning in without_cases(() if args.operator else args.paths, cases, skipped, args.tier):
        print(warning, file=sys.stderr)
    for case in cases:
        if case.in_tier(args.tier):
            print(case.name)
            if args.calls and case.operator:
                print(textwrap.indent(case.source.rstrip(), "    "))
    return 0
