"""`e2e run`: pytest with the plugin loaded, and nothing of the project around it."""

import argparse
import os
from collections.abc import Sequence

from e2e.plugin.options import add_options

PASSES_ON = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "e2e run [FILE_OR_DIR ...] [run options] [any pytest option]"
    parser.epilog = (
        "Paths replace the catalogue. Useful pytest options: -k CASE, -n auto, -x, --lf."
    )
    add_options(parser.add_argument)


def run(args: argparse.Namespace) -> int:
    return run_pytest(args.given)


def run_pytest(arguments: Sequence[str], plugins: Sequence[object] = ()) -> int:
    import pytest

    isolation = ["-c", os.devnull, "--rootdir=.", "--noconftest"]
    return int(pytest.main(["-p", "e2e.plugin", "--e2e-run", *isolation, *arguments], plugins))
