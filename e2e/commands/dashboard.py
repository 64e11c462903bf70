"""`e2e dashboard RESULTS_OR_DIR... -o SITE`"""

import argparse
import sys
from pathlib import Path

from e2e.dashboard.history import load_history
from e2e.dashboard.site import write_site


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS_OR_DIR",
        help="results files, plain or gzipped, or folders of them",
    )
    parser.add_argument(
        "-o", dest="site", required=True, type=Path, metavar="SITE", help="the folder to write"
    )


def run(args: argparse.Namespace) -> int:
    history = load_history(args.results)
    for file in history.left_out:
        print(f"e2e dashboard: warning: left out {file.message}", file=sys.stderr)
    write_site(history, args.site)
    count = len(history.runs)
    print(f"{args.site / 'index.html'}: {count} run{'s' * (count != 1)}")
    return 0
