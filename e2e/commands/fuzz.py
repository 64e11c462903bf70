"""`e2e fuzz`: hunt for faults with generated programs."""

import argparse
import contextlib
import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.commands.arguments import add_workers, how_many_workers, minutes, positive
from e2e.config import load_config
from e2e.errors import UserError
from e2e.files import write_text
from e2e.fuzz.findings import FuzzFinding, by_root_cause
from e2e.fuzz.hunt import Hunt, Tally
from e2e.fuzz.known import SECONDS_EACH, recorded
from e2e.gate.since import failing_since
from e2e.isolation import memory
from e2e.isolation.pool import Pool
from e2e.ownership import new_folder
from e2e.plugin.options import add_operator
from e2e.progress import Status
from e2e.reduce.evidence import others_to_ask
from e2e.reduce.reduction import deadline_in, finish
from e2e.reduce.report_trials import ReportTrials
from e2e.reduce.search import Search
from e2e.text import count, printable
from e2e.toolchains.releases import Release, releases_since

_MINUTES_TO_POLISH = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", required=True, metavar="NAME", help="the one to test")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--minutes", type=minutes, default=10, metavar="M", help="default: 10")
    parser.add_argument("--programs", type=positive, metavar="N", help="stop after this many")
    add_operator(parser.add_argument, "have each program call this operator, such as aten.add")
    add_workers(parser, default=1)
    parser.add_argument(
        "--expectations", type=Path, metavar="DIR", help="the known faults, as for `e2e run`"
    )
    parser.add_argument(
        "--since",
        metavar="PACKAGE==V",
        help="seek each finding's first bad release, back to this one; `iree` is both its packages",
    )
    parser.add_argument(
        "-o", dest="output", type=Path, metavar="DIR", help="new or empty (default: fuzz-NAME-SEED)"
    )
    parser.epilog = "Exit status: 0 if every program passed or had a known cause, 1 if not."


def run(args: argparse.Namespace) -> int:
    deadline = deadline_in(args.minutes)
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    folder = args.output or Path(f"fuzz-{backend.name}-{args.seed}")
    if args.expectations and not args.expectations.exists():
        raise UserError(f"--expectations: there is no folder {args.expectations}")
    expectations = read_expectations(backend, args.expectations, config, catalogue=True)
    releases = _releases(args.since) if args.since else []
    workers = how_many_workers(args.workers, config)
    config = replace(config, memory_limit_gb=memory.limit_gb(config.memory_limit_gb, workers))
    start = functools.partial(ReportTrials, backend, others_to_ask(backend), config)
    with (
        new_folder(folder),
        Status() as status,
        contextlib.closing(Pool(start, workers)) as pool,
    ):
        known = pool.submit(lambda trials: recorded(trials, expectations)).result()
        hunt = Hunt(args.seed, known, folder, status, args.operator)
        findings = hunt.tally.findings
        try:
            pool.do([lambda trials: hunt.run(trials, deadline, args.programs)] * workers)
            if releases and findings:
                _date(findings, args.since.partition("==")[0], releases, backend.name)
            firsts = [group[0] for group in by_root_cause(findings)]
            pool.do(functools.partial(_write_up, finding, status) for finding in firsts)
        finally:
            summary = "".join(f"{printable(line)}\n" for line in _summary(hunt.tally))
            print(summary, end="")
            write_text(folder / "summary.txt", summary)
    if not hunt.tally.programs:
        raise UserError("the time was up before the first program; give more --minutes")
    return 1 if findings or hunt.tally.unjudged else 0


def _releases(since: str) -> list[Release]:
    package, _, oldest = since.partition("==")
    if not (package and oldest):
        raise UserError(f"--since takes PACKAGE==VERSION, such as iree==3.8.0, not {since!r}")
    return releases_since(package, oldest)


def _date(
    findings: Sequence[FuzzFinding], package: str, releases: Sequence[Release], backend: str
) -> None:
    files = [str(finding.folder / "case.py") for finding in findings]
    found = failing_since(package, releases, backend, [each.case for each in findings], files)
    for finding in findings:
        finding.since = found.get(finding.case)


def _write_up(finding: FuzzFinding, status: Status, trials: ReportTrials) -> None:
    search = Search(trials, finding.best, SECONDS_EACH, deadline_in(_MINUTES_TO_POLISH))
    reduced = finish(search, finding.original, finding.case, SECONDS_EACH, finding.folder, status)
    if finding.since:
        reduced.report.since = finding.since.sentence
        reduced.report.write(finding.folder)
    if not reduced.report.verified:
        finding.remark = "no script was seen to show it"


def _summary(tally: Tally) -> list[str]:
    groups = by_root_cause(tally.findings)
    known, most = tally.set_aside.total(), max(tally.programs, 1)
    return [
        f"{count(tally.programs, 'program')}: {tally.passed} passed, {known} set aside, "
        f"{len(tally.findings)} new, {len(tally.unjudged)} not judged, {tally.noisy} too noisy",
        f"{count(len(groups), 'new root cause')}; {known / most:.0%} ended in a known one; "
        f"{tally.programs / (tally.seconds or math.inf):.2f} programs a second; "
        f"{count(len(tally.operators), 'operator')}, and {count(tally.pairs, 'pair')} that passed",
        *(f"  set aside: {times} like {name}" for name, times in tally.set_aside.most_common()),
        *(
            f"    also: {finding}" if finding is not group[0] else f"  new: {finding}"
            for group in groups
            for finding in group
        ),
        *(f"  not judged: {line}" for line in tally.unjudged),
    ]
