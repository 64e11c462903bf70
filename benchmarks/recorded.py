"""Recorded faults as tests to run, for the benchmarks of `run.sh` and of the guilty step."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from e2e.backend.discovery import BackendRef, choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.config import Config
from e2e.isolation.listing import CATALOGUE, CaseInfo, Wanted, case_files
from e2e.reduce.files import TestFiles
from e2e.reduce.report_trials import ReportTrials
from e2e.results.expectations import Known


def built_in(name: str) -> BackendRef:
    return choose_backends([name], Config())[0]


def own_causes(backend: str) -> dict[str, list[Known]]:
    """By the name of their fault, without those that a variant has from its base."""
    found: dict[str, list[Known]] = {}
    for known in read_expectations(built_in(backend), None, Config(), catalogue=True).causes:
        if known.fault and not known.inherited:
            found.setdefault(known.fault.name, []).append(known)
    return found


def tests_of(
    backend: str, causes: Mapping[str, Collection[Known]], folder: Path
) -> Iterator[tuple[str, TestFiles]]:
    """For each fault its smallest case, if one of the causes names that; or else their first."""
    wanted = {}
    for name, own in causes.items():
        (smallest,) = {known.fault.case for known in own}
        others = sorted((case for known in own for case in known.cases), key=lambda c: "*" in c)
        wanted[name] = smallest if any(known.names(smallest) for known in own) else others[0]
    ref = built_in(backend)
    expectations = read_expectations(ref, None, Config(), catalogue=True)
    with contextlib.closing(ReportTrials(ref, [], Config())) as trials:
        starts = Wanted([case.partition("*")[0] for case in wanted.values()], onnx=False)
        files = [file for file in case_files([CATALOGUE], "full") if starts.needs(file)]
        cases = {info.name: info for info in trials.supervisor.list_cases(files, wanted=starts)}
        for name, case in wanted.items():
            matching = (
                info
                for info in cases.values()
                if any(k in causes[name] for k in expectations.of(info.name, trials.toolchain))
            )
            yield name, run(trials, cases.get(case) or next(matching), folder / backend / name)


def run(trials: ReportTrials, info: CaseInfo, folder: Path) -> TestFiles:
    folder.mkdir(parents=True)
    test = TestFiles(trials, trials.backend, info, trials.run(info), folder.resolve())
    test.keep_artifacts()
    return test
