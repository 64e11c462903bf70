"""`e2e merge RESULTS... -o FILE`"""

import argparse
import sys
from pathlib import Path

from e2e.errors import UserError
from e2e.results.file import RESULTS, read_run, write_run
from e2e.results.merge import merge


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS", help="the results file of each shard"
    )
    parser.add_argument(
        "-o",
        dest="output",
        required=True,
        type=Path,
        metavar="FILE",
        help="the results file to write, gzipped if its name ends in .gz",
    )


def run(args: argparse.Namespace) -> int:
    output: Path = args.output
    if output.is_dir():
        raise UserError(f"-o {output} is a folder: name the file to write")
    shards = [(path, read_run(path)) for path in args.results]
    if output.exists() and any(output.samefile(path) for path, _ in shards):
        raise UserError(f"-o {output} would overwrite one of the shards")
    merged = merge(shards)
    with RESULTS.claimed(output):
        write_run(output, merged)
    for path, shard in shards:
        if not shard.complete:
            print(f"e2e merge: warning: {path} was cut short, so {output} is too", file=sys.stderr)
    print(f"{output}: {len(merged.results)} results from {len(shards)} shards")
    return 0
