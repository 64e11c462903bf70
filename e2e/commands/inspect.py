"""`e2e inspect`: everything that is wrong with a model, in one run."""

import argparse
import contextlib
import functools
import shutil
import tempfile
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.backend.locations import file_name
from e2e.commands.arguments import add_case, add_workers, files_with, how_many_workers, named
from e2e.config import load_config
from e2e.errors import HarnessError, UserError
from e2e.inspection.inspector import Inspector
from e2e.inspection.output import as_json, as_lines, as_page
from e2e.isolation import memory
from e2e.isolation.pool import Pool
from e2e.isolation.supervisor import Supervisor
from e2e.progress import Status
from e2e.reduce.reduction import check_empty
from e2e.text import printable
from e2e.toolchains.process import exit_on_sigterm


def configure(parser: argparse.ArgumentParser) -> None:
    add_case(parser, "the name of the model's case")
    parser.add_argument("--backend", required=True, metavar="NAME", help="the one to test")
    add_workers(parser, default=None)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DIR",
        help="a new or empty folder for the page and the case files "
        "(default: artifacts/inspect/CASE/BACKEND, which is replaced)",
    )
    parser.epilog = "Exit status: 0 if nothing is wrong, 1 if something is, 2 without a verdict."


def run(args: argparse.Namespace) -> int:
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    if args.output:
        check_empty(args.output)
    files = files_with(args.case, args.file)
    workers = how_many_workers(args.workers, config)
    limit = memory.limit_gb(config.memory_limit_gb, workers)
    start = functools.partial(Supervisor, [backend], limit, files=files)
    try:
        with (
            exit_on_sigterm(),
            Status() as status,
            tempfile.TemporaryDirectory(prefix="e2e-inspect-") as scratch,
            contextlib.closing(Pool(start, workers)) as pool,
        ):
            cases = pool.submit(lambda supervisor: supervisor.list_cases(files)).result()
            info = named(args.case, cases, args.file)
            folder = args.output or _usual_folder(info.name, backend.name, info.file)
            report = Inspector(pool, info, backend, folder, Path(scratch).resolve(), status).run()
    except HarnessError as error:
        raise UserError(f"a harness error:\n{error}") from None
    folder.mkdir(parents=True, exist_ok=True)
    (page := folder / "index.html").write_text(as_page(report), "utf-8", "replace")
    (folder / "report.json").write_text(as_json(report) + "\n", "utf-8")
    lines = [as_json(report)] if args.json else [*as_lines(report), printable(f"page: {page}")]
    print(*lines, sep="\n")
    return report.status


def _usual_folder(case: str, backend: str, file: Path) -> Path:
    folder = Path("artifacts", "inspect", case, file_name(backend))
    if file.is_relative_to(folder.resolve()):
        raise UserError(f"{folder} would be replaced, and holds the case; give -o another folder")
    shutil.rmtree(folder, ignore_errors=True)
    check_empty(folder)
    return folder
