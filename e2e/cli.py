"""The `e2e` command: argument parsing only. A command's module is imported when it is chosen."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from e2e.exits import guarded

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
    "inspect": "list everything that is wrong with a model, operator by operator",
    "reduce": "shrink a failing case to a bug report",
    "script": "write one test as plain files, with a run.sh for the compiler's own tools",
    "bundle": "compile tests here, for a machine that is not here",
    "judge": "judge what a bundle gave on that machine",
    "fuzz": "hunt for faults with generated programs",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status; bad input or a harness error gives 2."""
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

    return guarded(f"e2e {argv[0]}", lambda: _run(argv[0], parsers[argv[0]], argv[1:]))


def _run(name: str, parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    command = importlib.import_module(f"e2e.commands.{name}")
    if name == "bisect" and any(word.partition("=")[0] == "--commit" for word in arguments):
        return int(command.for_git(arguments))
    command.configure(parser)
    if getattr(command, "PASSES_ON", False):
        # What the command does not know is for pytest, in the order given.
        args, rest = parser.parse_known_args(arguments)
        args.rest, args.given = rest, arguments
    else:
        args = parser.parse_args(arguments)
    return int(command.run(args))
