"""`python -m benchmarks.mutation`: the mutation score of each tier (docs/sensitivity.md)."""

import argparse
import contextlib
import functools
import pickle
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from e2e.backend.discovery import choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.commands.arguments import add_workers, how_many_workers
from e2e.config import load_config
from e2e.errors import UserError
from e2e.isolation.listing import CATALOGUE, CaseInfo, case_files
from e2e.isolation.memory import limit_gb
from e2e.isolation.pool import Pool
from e2e.isolation.supervisor import Supervisor
from e2e.progress import note
from e2e.results.records import TIERS, Outcome

Key = tuple[str, str]
Survey = Mapping[str, Mapping[str, bytes]]

TARGET = 0.95
_CALLS_PROBED = 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_workers(parser, default=None)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse the survey that is here")
    parser.add_argument("--tier", choices=TIERS, default="full", help="the last to score")
    parser.add_argument("--without", default="", metavar="AREA", help="score no case of this area")
    args = parser.parse_args()
    config = load_config(Path.cwd())
    (backend,) = choose_backends(["refbackend"], config)
    known = read_expectations(backend, None, config, catalogue=True)
    files, workers = case_files([CATALOGUE], "full"), how_many_workers(args.workers, config)
    start = functools.partial(Supervisor, [backend], limit_gb(None, workers), files=files)
    with contextlib.closing(Pool(start, workers)) as pool:
        toolchain = pool.submit(lambda supervisor: supervisor.describe(backend)).result().toolchain
        cases = pool.submit(lambda supervisor: supervisor.list_cases(files)).result()
        cases = [c for c in cases if not c.downloads and not known.of(c.name, toolchain)]
        note(f"surveying {len(cases)} cases that pass on {backend.name}")
        jobs = [pool.submit(functools.partial(_survey, args.keep, case)) for case in cases]
        surveys = {case.name: job.result() for case, job in zip(cases, jobs, strict=True)}
        operators = sorted({operator for survey in surveys.values() for operator in survey})
        note(f"probing the mutants of {len(operators)} operators")
        # The dense cases are made to catch mutants, so they get no say in which there are.
        seen = [surveys[case.name] for case in cases if case.area != "dense"]
        probes = [pool.submit(functools.partial(_probe, o, operators, seen)) for o in operators]
        alive = {key: witness for probe in probes for key, witness in probe.result().items()}
        total, endings, scores = len(alive), Counter[Outcome](), {}
        for tier in TIERS[: TIERS.index(args.tier) + 1]:
            own = [case for case in cases if case.tier == tier and case.area != args.without]
            own.sort(key=lambda case: case.area != "dense")
            note(f"planting {len(alive)} mutants under the {len(own)} cases of the {tier} tier")
            trial = functools.partial(_try, alive, endings, operators)
            pool.do(functools.partial(trial, case, surveys[case.name]) for case in own)
            scores[tier] = 1 - len(alive) / total
            print(
                f"{tier}: {total - len(alive)} of {total} mutants, {scores[tier]:.1%}; "
                f"{endings[Outcome.MISMATCH]} of them by a wrong answer"
            )
            for (operator, wrong), witness in sorted(alive.items()) if tier == "default" else ():
                print(f"  missed: {operator} {wrong}, which shows in {witness}")
    return int(scores.get("default", 1) < TARGET)


def _survey(folder: Path | None, case: CaseInfo, supervisor: Supervisor) -> Survey:
    file = folder / case.name if folder else None
    if file and file.exists() and file.stat().st_mtime > case.file.stat().st_mtime:
        kept: Survey = pickle.loads(file.read_bytes())
        return kept
    survey: Survey = supervisor.call("benchmarks.mutation.survey:survey", case)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(survey))
    return survey


def _probe(
    operator: str, operators: Sequence[str], surveys: Sequence[Survey], supervisor: Supervisor
) -> dict[Key, str]:
    """Each mutant that can be told apart, with a call that does."""
    calls = {text: call for each in surveys for text, call in each.get(operator, {}).items()}
    by_dtype: dict[bool, list[bytes]] = defaultdict(list)
    for text in sorted(calls):
        by_dtype["float32" in text].append(calls[text])
    spread = [c for own in by_dtype.values() for c in own[:: 1 + len(own) // _CALLS_PROBED]]
    ask = functools.partial(supervisor.call, "benchmarks.mutation.probes:witnesses", operator)
    names = supervisor.call("benchmarks.mutation.probes:names", operator, operators)
    found = _surviving(lambda some: ask(operators, some, spread), names, "a call that crashes")
    return {(operator, name): witness for name, witness in found.items()}


def _try(
    alive: dict[Key, str],
    endings: Counter[Outcome],
    operators: Sequence[str],
    case: CaseInfo,
    survey: Survey,
    supervisor: Supervisor,
) -> None:
    def ask(some: Sequence[Key]) -> Any:
        return supervisor.call("benchmarks.mutation.trial:caught", case, some, operators)

    own = [key for key in list(alive) if key[0] in survey]
    for key, outcome in _surviving(ask, own, Outcome.CRASH).items():
        if alive.pop(key, None):
            endings[outcome] += 1


def _surviving(ask: Callable[[Sequence[Any]], Any], keys: Sequence[Any], crash: Any) -> Any:
    """The answers for these mutants, with `crash` for each that takes the worker down."""
    try:
        return ask(keys) if keys else {}
    except UserError:
        if len(keys) == 1:
            return {keys[0]: crash}
        half = len(keys) // 2
        return _surviving(ask, keys[:half], crash) | _surviving(ask, keys[half:], crash)


if __name__ == "__main__":
    sys.exit(main())
