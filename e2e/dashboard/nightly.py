"""The end of a nightly run: join its shards, add them to the history, build the site, and judge.

    python -m e2e.dashboard.nightly SHARDS HISTORY SITE [--name NAME] [--daily PACKAGE]...

`tox run -e nightly` and .github/workflows/nightly.yml both call this. It prints Markdown, and exits
0 if nothing regressed, 1 if something did, and 2 if the night cannot tell.
"""

import argparse
import dataclasses
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from e2e.dashboard.recent import load_recent, set_older_aside
from e2e.dashboard.site import write_site
from e2e.dashboard.verdict import Judgement, judge
from e2e.errors import UserError
from e2e.exits import guarded
from e2e.results.evidence import Decision
from e2e.results.file import RESULTS, DamagedFile, read_run, write_run
from e2e.results.merge import Shard, merge, utc_time
from e2e.results.records import Run


def publish(
    shards: Path, history: Path, site: Path, name: str | None = None, dailies: Sequence[str] = ()
) -> Judgement:
    """The site is built whatever became of the night, as long as the history has any run."""
    try:
        run = merge(_with_gaps_filled(_read_shards(shards)))
    except UserError as error:
        if any(history.glob("*.gz")):
            cause = str(error).replace(str(shards), shards.name)
            write_site(dataclasses.replace(load_recent(history), lost_run=cause), site)
        return Judgement(Decision.NO_VERDICT, obstacles=[str(error)])
    run = dataclasses.replace(run, header=dataclasses.replace(run.header, dailies=dailies))
    # A second attempt at a night replaces the first, or it would be compared with it and pass.
    path = history / f"{name or format(utc_time(run.header.started), '%Y%m%d-%H%M%S')}.jsonl.gz"
    with RESULTS.claimed(path):
        write_run(path, run)
    loaded = load_recent(history)
    write_site(loaded, site)
    set_older_aside(loaded, history)
    return judge(loaded, run, path)


def _read_shards(folder: Path) -> list[Shard]:
    shards = []
    for path in sorted(folder.glob("*.jsonl")):
        try:
            shards.append((path, read_run(path)))
        except DamagedFile as error:
            print(f"nightly: warning: left out {error}", file=sys.stderr)
    if not shards:
        raise UserError(f"no shard left a readable results file (*.jsonl) in {folder}")
    return shards


def _with_gaps_filled(shards: list[Shard]) -> list[Shard]:
    """A shard whose machine died counts as cut short, so that the others are still shown."""
    path, run = shards[0]
    if run.header.shard is None:
        return shards
    total = run.header.shard[1]
    present = {run.header.shard[0] for _, run in shards if run.header.shard}
    gaps = []
    for index in sorted(set(range(1, total + 1)) - present):
        print(f"nightly: warning: shard {index}/{total} is missing", file=sys.stderr)
        header = dataclasses.replace(run.header, shard=(index, total), planned=None)
        gaps.append((path.parent, Run(header, [], complete=False)))
    return shards + gaps


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a plain file name")
    return text


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="nightly", description="Publish and judge a nightly run.")
    parser.add_argument("shards", type=Path, help="the folder with each shard's results")
    parser.add_argument("history", type=Path, help="the folder of runs to add this one to")
    parser.add_argument("site", type=Path, help="the folder to build the dashboard in")
    parser.add_argument("--name", type=_name, help="of the run in the history (default: its start)")
    parser.add_argument(
        "--daily",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="must have been a recent daily build; repeatable",
    )
    args = parser.parse_args(argv)
    return guarded("nightly", lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    try:
        judgement = publish(args.shards, args.history, args.site, args.name, args.daily)
    except (UserError, OSError) as error:
        judgement = Judgement(Decision.NO_VERDICT, obstacles=[str(error)])
    print(judgement.markdown())
    return judgement.decision


if __name__ == "__main__":
    sys.exit(main())
