"""`e2e script`: one test as plain files, with a `run.sh` for the compiler's own tools."""

import argparse
import contextlib
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.commands.arguments import add_case, add_output, case_files_for
from e2e.config import load_config
from e2e.errors import UserError
from e2e.isolation.listing import Wanted, case_named
from e2e.ownership import new_folder
from e2e.recording.shell import NAME
from e2e.reduce.files import TestFiles
from e2e.reduce.report_trials import ReportTrials
from e2e.results.records import Outcome
from e2e.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_case(parser, "the name of a case")
    parser.add_argument("--backend", required=True, metavar="NAME", help="whose tools to use")
    add_output(parser)
    parser.epilog = "Exit status: 0 if run.sh was seen to end as the test does, 1 if not."


def run(args: argparse.Namespace) -> int:
    config = load_config(Path.cwd())
    (backend,) = choose_backends([args.backend], config)
    files = case_files_for(args.case, args.file)
    with (
        new_folder(args.output),
        contextlib.closing(ReportTrials(backend, [], config, files)) as trials,
    ):
        cases = trials.supervisor.list_cases(files, wanted=Wanted([args.case]))
        info = case_named(args.case, cases, args.file)
        if info.onnx and not trials.described[backend.name].reads_onnx:
            raise UserError(f"{info.name} is an ONNX model, which {backend.name} cannot read")
        result = trials.run(info)
        test = TestFiles(trials, backend, info, result, args.output.resolve())
        print(printable(f"{info.name}[{backend.name}]: {result.cause}"))
        if result.outcome is Outcome.INVALID:
            raise UserError(f"{info.name} can judge no compiler: {result.message}")
        test.keep_artifacts()
        if not (commands := test.commands()):
            raise UserError(
                f"{backend.name} has no tool that gets as far as this test; try `e2e reduce`"
            )
        ran = test.try_shell(commands)
    agrees = ran.status == 0 if result.outcome is Outcome.PASS else ran.shows(result)
    how = "as the test does" if agrees else "which is NOT how the test ends"
    print(printable(f"{args.output / NAME} ends with {ran.ending}, {how}"))
    return int(not agrees)
