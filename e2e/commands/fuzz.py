"""`e2e fuzz`: hunt for faults with generated programs of views and writes."""

import argparse
import contextlib
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.backend.locations import read_expectations
from e2e.commands.arguments import minutes, positive
from e2e.config import load_config
from e2e.errors import HarnessError, UserError
from e2e.fuzz.hunt import Hunt, Tally
from e2e.fuzz.known import known_causes
from e2e.progress import Status
from e2e.reduce.evidence import others_to_ask
from e2e.reduce.reduction import check_empty, deadline_in
from e2e.reduce.trials import Trials
from e2e.text import count, printable
from e2e.toolchains.process import exit_on_sigterm


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", required=True, metavar="NAME", help="the one to test")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--minutes", type=minutes, default=10, metavar="M", help="default: 10")
    parser.add_argument("--programs", type=positive, metavar="N", help="stop after this many")
    parser.add_argument(
        "-o", dest="output", type=Path, metavar="DIR", help="new or empty (default: fuzz-NAME-SEED)"
    )
    parser.epilog = "Exit status: 0 if every program passed or had a known cause, 1 if not."


def run(args: argparse.Namespace) -> int:
    deadline = deadline_in(args.minutes)
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    folder = args.output or Path(f"fuzz-{backend.name}-{args.seed}")
    check_empty(folder)
    expectations = read_expectations(backend, None, config, catalogue=True)
    with (
        exit_on_sigterm(),
        Status() as status,
        contextlib.closing(Trials(backend, others_to_ask(backend), config)) as trials,
    ):
        hunt = Hunt(trials, args.seed, known_causes(trials, expectations), folder, status)
        try:
            hunt.run(deadline, args.programs)
        except HarnessError as error:
            raise UserError(f"a harness error:\n{error}") from None
        finally:
            print(*map(printable, _summary(hunt.tally)), sep="\n")
    if not hunt.tally.programs:
        raise UserError("the time was up before the first program; give more --minutes")
    return 1 if hunt.tally.findings or hunt.tally.unjudged else 0


def _summary(tally: Tally) -> list[str]:
    return [
        f"{count(tally.programs, 'program')}: {tally.passed} passed, {tally.set_aside.total()} set "
        f"aside, {len(tally.findings)} new, {len(tally.unjudged)} not judged",
        *(f"  set aside: {times} like {name}" for name, times in tally.set_aside.most_common()),
        *(f"  new: {finding}" for finding in tally.findings),
        *(f"  not judged: {line}" for line in tally.unjudged),
    ]
