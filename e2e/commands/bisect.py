"""`e2e bisect`: the first release on which a case goes wrong."""

import argparse
from pathlib import Path

from e2e.gate.bisect import Bisection
from e2e.gate.render import show
from e2e.gate.selection import Selection, add_selection
from e2e.toolchains.releases import releases_between

PASSES_ON = True


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "package",
        metavar="PACKAGE",
        help="a distribution, or `iree` for IREE's compiler and runtime together",
    )
    parser.add_argument("--good", required=True, metavar="V", help="a version that works")
    parser.add_argument("--bad", required=True, metavar="V", help="a later one that does not")
    parser.add_argument(
        "--wheels", type=Path, metavar="DIR", help="take releases from here, not from the index"
    )
    parser.add_argument(
        "--pre", action="store_true", help="also try pre-releases, such as daily builds"
    )
    parser.add_argument(
        "--find-links",
        action="append",
        default=[],
        metavar="LOCATION",
        help="a page or folder of wheels, besides the index; repeatable",
    )
    add_selection(parser)
    parser.epilog = (
        "Give PACKAGE first. Other arguments, such as `-k CASE`, go to `e2e run`. "
        "Exit status: 0 if a release is found, 2 if not."
    )


def run(args: argparse.Namespace) -> int:
    found = releases_between(args.package, args.good, args.bad, args.wheels, args.find_links)
    pre = args.pre or args.wheels or any(r.version.is_prerelease for r in (found[0], found[-1]))
    left_out = [] if pre else [r.version for r in found if r.version.is_prerelease]
    releases = [release for release in found if release.version not in left_out]
    show(Bisection(args.package, releases, Selection.from_args(args), left_out).find())
    return 0
