"""`e2e list`: case names, one a line."""

import argparse
import contextlib
import sys
from pathlib import Path

from e2e.config import load_config
from e2e.isolation.listing import CATALOGUE, case_files, without_cases
from e2e.isolation.memory import limit_gb
from e2e.isolation.supervisor import Supervisor
from e2e.results.records import TIERS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="FILE_OR_DIR", help="in place of the catalogue"
    )
    parser.add_argument("--tier", choices=TIERS, default="default", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    files = case_files(args.paths or [CATALOGUE], args.tier)
    limit = limit_gb(load_config(Path.cwd()).memory_limit_gb)
    skipped: dict[Path, str] = {}
    with contextlib.closing(Supervisor([], limit, files=files)) as supervisor:
        cases = supervisor.list_cases(files, on_skip=skipped.__setitem__)
    for file, reason in skipped.items():
        print(f"{file} is skipped: {reason}", file=sys.stderr)
    for warning in without_cases(args.paths, cases, skipped, args.tier):
        print(warning, file=sys.stderr)
    for case in cases:
        if case.in_tier(args.tier):
            print(case.name)
    return 0
