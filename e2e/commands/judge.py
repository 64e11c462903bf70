"""`e2e judge`: what a bundle gave elsewhere, as an ordinary run."""

import argparse
from pathlib import Path

from e2e.commands.run import run_pytest
from e2e.errors import UserError
from e2e.recording.bundle import Manifest
from e2e.recording.judging import check_has_run
from e2e.results.file import read_run
from e2e.text import listed

PASSES_ON = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="DIR", help="a bundle that has been run")
    parser.add_argument("--results", required=True, type=Path, metavar="FILE", help="to write")
    parser.epilog = (
        "Give DIR first, in the folder where it was bundled. Other arguments, such as `-n auto` "
        "and `--expectations`, go to `e2e run`, whose exit status this has."
    )


def run(args: argparse.Namespace) -> int:
    manifest = Manifest.read(args.bundle)
    check_has_run(args.bundle, manifest)
    if any(word.partition("=")[0] in ("--backend", "--sweep") for word in args.rest):
        raise UserError(f"the bundle is of the backend {manifest.backend}, and of no other")
    own = [f"--judge={args.bundle}", f"--results={args.results}", "--no-cache", "--no-pack"]
    status = run_pytest([*manifest.arguments, *args.rest, *own, "--elsewhere"])
    if status == 0 and args.results.is_file():
        run = read_run(args.results)
        judged = {each.case for each in run.results} | {each.case for each in run.skips}
        if missing := sorted(manifest.tests.keys() - judged):
            raise UserError(f"these tests of the bundle were not judged: {listed(missing, 10)}")
    return status
