"""`e2e bisect`: the first release on which a case goes wrong."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from e2e.exits import NO_VERDICT, guarded
from e2e.gate.bisect import Bisection
from e2e.gate.commit import ABORT, BAD, GOOD, SKIP, judge_commit
from e2e.gate.render import show
from e2e.gate.selection import Selection, add_selection
from e2e.text import printable
from e2e.toolchains.releases import releases_between

PASSES_ON = True
_VERDICTS = {GOOD: "good", BAD: "bad", SKIP: "cannot tell"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "e2e bisect PACKAGE --good V --bad V [options]\n"
        "       git bisect run e2e bisect --commit SPEC --backend NAME [--like FILE] [options]"
    )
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
        "With --commit, it judges one build: 0 good, 1 bad, 125 cannot tell. "
        "Otherwise give PACKAGE first. Other arguments, such as `-k CASE`, go to `e2e run`. "
        "Exit status: 0 if a release is found, 2 if not."
    )


def for_git(arguments: Sequence[str]) -> int:
    """Anything but a verdict must stop `git bisect run`, which takes a status of 2 for `bad`."""

    def judge() -> int:
        parser = argparse.ArgumentParser("e2e bisect", allow_abbrev=False)
        parser.add_argument("--commit", required=True, metavar="SPEC", help="the build to judge")
        parser.add_argument(
            "--like", type=Path, metavar="FILE", help="results with the failures to look for"
        )
        add_selection(parser)
        args, rest = parser.parse_known_args(arguments)
        args.rest = rest
        status, why = judge_commit(args.commit, Selection.from_args(args), args.like)
        print(printable(f"{_VERDICTS[status]}: {why}"))
        return status

    try:
        status = guarded("e2e bisect", judge)
    except SystemExit as ending:
        return ABORT if ending.code else GOOD
    return ABORT if status == NO_VERDICT else status


def run(args: argparse.Namespace) -> int:
    found = releases_between(args.package, args.good, args.bad, args.wheels, args.find_links)
    pre = args.pre or args.wheels or any(r.version.is_prerelease for r in (found[0], found[-1]))
    left_out = [] if pre else [r.version for r in found if r.version.is_prerelease]
    releases = [release for release in found if release.version not in left_out]
    show(Bisection(args.package, releases, Selection.from_args(args), left_out).find())
    return 0
