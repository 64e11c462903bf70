"""Does a script without the harness show each recorded wrong answer?

    python benchmarks/fault_scripts.py [-o DIR] [FAULT...]

The smallest case of each record is written up as by `e2e reduce`, but is not shrunk, and its
`repro.py` is run.
"""

import argparse
import contextlib
import tempfile
from collections import defaultdict
from pathlib import Path

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.isolation.listing import CATALOGUE, CaseInfo, Wanted, case_files
from e2e.progress import Status
from e2e.reduce.reduction import NothingToReduce, deadline_in, reduce_case
from e2e.reduce.report_trials import ReportTrials
from e2e.results.expectations_file import load_expectations
from e2e.results.records import Fault, Outcome

EXPECTATIONS = Path(__file__).parents[1] / "backends/expectations"
PREFERRED = ["refbackend", "iree-llvm-cpu", "onnx-runtime", "onnx-iree", "iree-llvm-cpu-o3"]


def wrong_answers() -> dict[Fault, str]:
    """Each with a backend on which its smallest case is always wrong."""
    found: dict[Fault, str] = {}
    for backend in dict.fromkeys(
        [*PREFERRED, *sorted(f.stem for f in EXPECTATIONS.glob("*.toml"))]
    ):
        for known in load_expectations(EXPECTATIONS / f"{backend}.toml").causes:
            fault = known.fault
            if fault and known.names(fault.case) and known.outcomes == [Outcome.MISMATCH]:
                found.setdefault(fault, backend)
    return found


def check(trials: ReportTrials, info: CaseInfo, folder: Path) -> tuple[bool, str]:
    try:
        with Status() as status:
            report = reduce_case(trials, info, folder, deadline_in(0), status).report
    except NothingToReduce as reason:
        return False, str(reason)
    if report.script is None:
        return False, f"no script: {report.notes[-1]}"
    lines = len((folder / "repro.py").read_text(encoding="utf-8").splitlines())
    shown = "shown" if report.verified else "NOT shown"
    return report.verified, f"{shown} by {lines} lines"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("-o", dest="output", type=Path, help="keep the reports in this new folder")
    args = parser.parse_args()
    recorded = wrong_answers()
    if unknown := set(args.faults).difference(fault.name for fault in recorded):
        parser.error(f"not a recorded wrong answer: {', '.join(sorted(unknown))}")
    chosen: dict[str, list[Fault]] = defaultdict(list)
    for fault, name in recorded.items():
        if fault.name in (args.faults or [fault.name]):
            chosen[name].append(fault)
    print("Fault | Backend | Script")
    good, files = [], case_files([CATALOGUE], "full")
    with tempfile.TemporaryDirectory() as scratch:
        for backend in choose_backends(list(chosen), Config()):
            with contextlib.closing(ReportTrials(backend, [], Config())) as trials:
                wanted = Wanted([fault.case for fault in chosen[backend.name]])
                cases = {c.name: c for c in trials.supervisor.list_cases(files, wanted=wanted)}
                for fault in chosen[backend.name]:
                    folder = Path(args.output or scratch).resolve() / fault.name
                    shown, row = check(trials, cases[fault.case], folder)
                    good.append(shown)
                    print(f"{fault.name} | {backend.name} | {row}", flush=True)
    print(f"{sum(good)} of {len(good)} are shown by their script")
    return int(not all(good))


if __name__ == "__main__":
    raise SystemExit(main())
