"""The `e2e` command: argument parsing only. A command's module is imported when it is chosen."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from e2e.errors import UserError

COMMANDS = {
    "run": "run the catalogue, or the given case files, through pytest",
    "list": "print case names, one a line",
    "update": "rewrite expectations from a results file",
    "diff": "compare two results files",
    "gate": "say whether a change of toolchain is safe",
    "bisect": "find the first release on which a case goes wrong",
    "merge": "join the results files of a sharded run",
    "dashboard": "build a static site from results files",
    "operators": "print which operators each backend supports",
    "reduce": "shrink a failing case to a bug report",
    "fuzz": "hunt for faults with generated programs of views and writes",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status; bad input gives 2."""
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a diagnostic in an ASCII locale.
    parser = argparse.ArgumentParser(
        prog="e2e", description="Check PyTorch-to-MLIR compilers against eager PyTorch."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv[:1])  # Prints the help or the error, and exits.

    name = argv[0]
    command = importlib.import_module(f"e2e.commands.{name}")
    command.configure(parsers[name])
    if getattr(command, "PASSES_ON", False):
        # What the command does not know is for pytest, in the order given.
        args, rest = parsers[name].parse_known_args(argv[1:])
        args.rest, args.given = rest, argv[1:]
    else:
        args = parsers[name].parse_args(argv[1:])
    try:
        return int(command.run(args))
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; keep the final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"e2e {name}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"e2e {name}: interrupted", file=sys.stderr)
        return 130
