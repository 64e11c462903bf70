"""`e2e bundle`: compile tests here, for a machine that is not here."""

import argparse
import contextlib
import io
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.backend.discovery import choose_backends
from e2e.commands.arguments import add_output, add_workers, how_many_workers
from e2e.commands.run import run_pytest
from e2e.config import load_config
from e2e.errors import UserError
from e2e.isolation.listing import CaseInfo
from e2e.isolation.memory import limit_gb
from e2e.isolation.supervisor import Supervisor
from e2e.ownership import new_folder
from e2e.plugin.items import CaseItem
from e2e.recording.bundle import is_compiled, write_bundle
from e2e.recording.shell import NAME
from e2e.results.records import HarnessFailure, Result
from e2e.text import count, printable

PASSES_ON = True
_FOR_THE_JUDGE = ("results", "expectations", "sweep", "keep_ir")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", required=True, metavar="NAME", help="one that has IREE")
    add_output(parser)
    add_workers(parser, None)
    parser.epilog = "Other arguments choose the tests, as for `e2e run`."


class _Chosen:
    cases: list[CaseInfo]
    static_shapes: bool

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        option = session.config.option
        for name in (name for name in _FOR_THE_JUDGE if getattr(option, name)):
            raise pytest.UsageError(f"--{name.replace('_', '-')} does not choose tests to bundle")
        self.cases = [item.info for item in session.items if isinstance(item, CaseItem)]
        self.static_shapes = option.static_shapes


def run(args: argparse.Namespace) -> int:
    config = load_config(Path.cwd())
    backend = replace(choose_backends([args.backend], config)[0], elsewhere=True)
    arguments, chosen = [*args.rest, f"--backend={backend.name}"], _Chosen()
    with new_folder(args.output):
        with contextlib.redirect_stdout(printed := io.StringIO()):
            status = run_pytest([*arguments, "--elsewhere", "--collect-only", "-q"], [chosen])
        if status or not chosen.cases:
            errors = (line for line in printed.getvalue().splitlines() if line.startswith("ERROR"))
            raise UserError(next(errors, "nothing was bundled").removeprefix("ERROR: "))
        workers = min(how_many_workers(args.workers, config), len(chosen.cases))
        limit, files = limit_gb(config.memory_limit_gb, workers), {c.file for c in chosen.cases}

        def start() -> Supervisor:
            return Supervisor([backend], limit, chosen.static_shapes, files=list(files))

        records = write_bundle(args.output, chosen.cases, backend, arguments, start, workers)
    compiled = sum(map(is_compiled, records))
    print(f"{compiled:,} of {count(len(records), 'test')} compiled for {backend.name}")
    stops = Counter(r.stage for r in records if isinstance(r, Result) and not is_compiled(r))
    for stage, number in stops.items():
        print(f"  {number:,} stopped at {stage}, which `e2e judge` will report")
    failures = [record for record in records if isinstance(record, HarnessFailure)]
    for failure in failures:
        print(printable(f"  {failure.case}: harness error: {failure.message.splitlines()[-1]}"))
    print(printable(f"Copy {args.output} to the machine, run its {NAME} there, and bring it back."))
    return 2 if failures else 0
