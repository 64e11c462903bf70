"""`e2e inspect`: everything that is wrong with a model, in one run."""

import argparse
import contextlib
import functools
import time
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import file_name
from e2e.commands.arguments import add_case, add_workers, files_with, how_many_workers, minutes
from e2e.config import load_config
from e2e.errors import UserError
from e2e.files import write_text
from e2e.inspection.inspector import CASES, MODEL, Inspector
from e2e.inspection.output import JSON, PAGE, as_json, as_lines, as_page
from e2e.isolation import memory
from e2e.isolation.listing import case_named
from e2e.isolation.pool import Pool
from e2e.isolation.supervisor import Supervisor
from e2e.locks import locked
from e2e.ownership import clear, new_folder
from e2e.progress import Status
from e2e.scratch import scratch_folder
from e2e.text import printable

_PAGE, _JSON = "index.html", "report.json"


def configure(parser: argparse.ArgumentParser) -> None:
    add_case(parser, "the name of the model's case")
    parser.add_argument("--backend", required=True, metavar="NAME", help="the one to test")
    add_workers(parser, default=None)
    parser.add_argument(
        "--minutes",
        type=minutes,
        default=12,
        metavar="M",
        help="start no further attempt at a way round then (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DIR",
        help="a new or empty folder for the page and the case files "
        "(default: artifacts/inspect/CASE/BACKEND, in place of the last report)",
    )
    parser.epilog = "Exit status: 0 if nothing is wrong, 1 if something is, 2 without a verdict."


def run(args: argparse.Namespace) -> int:
    deadline = time.monotonic() + 60 * args.minutes
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    files = files_with(args.case, args.file)
    workers = how_many_workers(args.workers, config)
    limit = memory.limit_gb(config.memory_limit_gb, workers)
    start = functools.partial(Supervisor, [backend], limit, files=files)
    folder = args.output or Path("artifacts", "inspect", args.case, file_name(backend.name))
    with (
        new_folder(folder) if args.output else locked(folder, folder=True),
        Status() as status,
        scratch_folder("inspect") as scratch,
        contextlib.closing(Pool(start, workers)) as pool,
    ):
        cases = pool.submit(lambda supervisor: supervisor.list_cases(files)).result()
        info = case_named(args.case, cases, args.file)
        _clear(folder, info.file)
        report = Inspector(pool, info, backend, folder, scratch, status, deadline).run()
        write_text(folder / _PAGE, as_page(report))
        write_text(folder / _JSON, as_json(report) + "\n")
    page = printable(f"page: {folder / _PAGE}")
    print(*([as_json(report)] if args.json else [*as_lines(report), page]), sep="\n")
    return report.status


def _clear(folder: Path, file: Path) -> None:
    """An earlier inspection must not be taken for this one."""
    if file.is_relative_to((folder / CASES).resolve()):
        raise UserError(f"{folder} would be replaced, and holds the case; give -o another folder")
    PAGE.check(folder / _PAGE)
    JSON.check(folder / _JSON)
    clear(folder / CASES)
    clear(folder / MODEL)
    PAGE.remove(folder / _PAGE)
    JSON.remove(folder / _JSON)
