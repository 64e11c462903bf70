"""How far and how fast `e2e reduce` digs known faults out of 50 harmless operations.

    python benchmarks/reduce.py [-o DIR] [CASE...]

Each fault is a case of the catalogue. Its arguments and results go through chains of operations
that only move values about, and a second computation, with views and writes of its own, runs
between its steps and reads its results. The toolchain is imported once for each backend.
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.isolation.listing import CATALOGUE, CaseInfo, case_files
from e2e.progress import Status
from e2e.reduce.evidence import others_to_ask
from e2e.reduce.failure import wrong_values
from e2e.reduce.reduction import NothingToReduce, deadline_in, reduce_case
from e2e.reduce.report_trials import ReportTrials
from e2e.sketch.printing import Printer
from e2e.sketch.records import Call, Data, Facts, Sketch, Step
from e2e.sketch.trials import case_info

HARMLESS, MOST_OPERATIONS, MINUTES = 50, 5, 5
BOTH = ["CloneThenAssign_basic", "IndexPutNegative_basic"]
BOTH += ["Uint8Divide_basic", "Uint8Sum_basic", "Uint8Wrap_basic"]
FAULTS = {
    "refbackend": [*BOTH, "DynamicFlatten_basic", "ReciprocalOfZero_basic"],
    "iree-llvm-cpu": [
        *BOTH,
        *["SnapshotBeforeWrite_basic", "ShiftColumns_basic", "ShiftRows_basic"],
        *["AddToState_parameter", "AssignLastColumn_basic"],
        *["InstanceNorm_basic", "FloorDivideLarge_basic", "PowNegativeBase_basic"],
    ],
}
SIDE = ["{} * 0.5", "{}.t()", "{}.tanh()", "{}.add_(1)", "{} + side", "{}.relu()", "{} @ side"]
THERE_AND_BACK = ["{}.unsqueeze(0)", "{}.flip(-1)", "{}.flip(-1)", "{}.squeeze(0)"]


def chain(start: str, forms: list[str], count: int, names: Iterator[str]) -> tuple[list[Step], str]:
    steps = []
    for form in itertools.islice(itertools.cycle(forms), count):
        name, code = next(names), form.format(start)
        in_place = "_(" in form
        steps.append(Step(code if in_place else f"{name} = {code}", "harmless"))
        start = start if in_place else name
    return steps, start


def bury(sketch: Sketch, facts: Facts, spared: Collection[str]) -> Sketch:
    """`spared` get no chain: it would hide a wrong argument, and crash on a wrong shape."""
    (key, method), *_ = sketch.methods.items()
    names = (f"h{number}" for number in itertools.count())
    before, after, results = [], [], []
    for name in method.parameters:
        if name not in spared and not any(name in written for written in facts.writes):
            steps, moved = chain(name, THERE_AND_BACK, 8, names)
            method = replace(
                method.renamed({name: moved}), parameters=method.parameters, dynamic=method.dynamic
            )
            before += steps
    for name in method.results:
        steps, moved = chain(name, THERE_AND_BACK, 0 if name in spared else 8, names)
        after += steps
        results.append(moved)
    floats = [
        new
        for old, new in zip(method.results, results, strict=True)
        if facts.types[old][0] == "float32" and old not in spared
    ]
    side, last = chain("side", SIDE, HARMLESS - len(before) - len(after) - 2 * len(floats), names)
    for name in floats:
        steps, last = chain(name, ["{}.sum()", f"{{}} + {last}"], 2, names)
        after += steps
    main = [*before, *method.steps, *after]
    # Spread evenly, and finished before the results are joined to it.
    places = [(i / len(main), step) for i, step in enumerate(main)]
    share = (len(main) - 2 * len(floats)) / len(main)
    places += [(i / len(side) * share, step) for i, step in enumerate(side)]
    steps = [step for _, step in sorted(places, key=lambda place: place[0])]
    method = replace(
        method, parameters=[*method.parameters, "side"], steps=steps, results=[last, *results]
    )
    data = Data("float32", np.linspace(-1, 1, 16, dtype="float32").reshape(4, 4))
    calls = [
        Call(key, {**call.arguments, "side": data}) for call in sketch.calls if call.method == key
    ]
    return replace(sketch, methods={key: method}, calls=calls)


def cpu_seconds() -> float:
    """Of this process and all that it has started."""
    total = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measure(trials: ReportTrials, info: CaseInfo, folder: Path) -> tuple[bool, str]:
    plain, sketch = trials.run(info, fresh=True), trials.lift(info, "functions")
    assert isinstance(sketch, Sketch), sketch
    facts = next(iter(trials.facts(sketch).values()))
    wrong = wrong_values(sketch, plain)
    buried = bury(sketch, facts, {w.name for w in wrong if w.kind == "type" or not w.returned})
    if trials.attempt(buried, info.timeout_seconds).cause[:2] != plain.cause[:2]:
        # Fused with the chains, it is another program to the compiler, so leave them out.
        (method,) = sketch.methods.values()
        buried = bury(sketch, facts, {*method.parameters, *method.results})
    file, name = folder / "buried.py", f"Buried{info.name}"
    folder.mkdir(parents=True)
    file.write_text(Printer(buried).case(name, "A fault among harmless operations."))

    wall, cpu = time.monotonic(), cpu_seconds()
    try:
        with Status() as status:
            case = case_info(name, file, info.timeout_seconds)
            reduced = reduce_case(trials, case, folder / "reduced", deadline_in(MINUTES), status)
    except NothingToReduce as reason:
        return False, str(reason)
    wall, cpu = time.monotonic() - wall, cpu_seconds() - cpu
    report, left = (
        reduced.report,
        reduced.sketch.operations if reduced.sketch else buried.operations,
    )
    own = {step.operator for method in sketch.methods.values() for step in method.steps}
    checks = {
        "too large": left <= MOST_OPERATIONS,
        "too slow": wall <= 60 * MINUTES,
        "repro.py does not show it": report.verified,
        "another outcome": (report.failed.outcome, report.failed.stage)
        == (plain.outcome, plain.stage),
        "another operation": report.culprit is not None and report.culprit.operator in own,
    }
    missed = [problem for problem, holds in checks.items() if not holds]
    figures = f"{plain.outcome} | {buried.operations} | {left} | {wall:.0f} | {cpu:.0f}"
    return not missed, " | ".join([figures, str(report.blame), *missed])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("-o", dest="output", type=Path, help="keep the reports in this new folder")
    args = parser.parse_args()
    if unknown := set(args.cases).difference(*FAULTS.values()):
        parser.error(f"not one of the faults: {', '.join(sorted(unknown))}")
    print("Case | Backend | Outcome | Operations | Reduced | Wall s | CPU s | At fault")
    good = []
    with tempfile.TemporaryDirectory() as scratch:
        for backend in choose_backends(list(FAULTS), Config()):
            wall, cpu = time.monotonic(), cpu_seconds()
            with contextlib.closing(
                ReportTrials(backend, others_to_ask(backend), Config())
            ) as trials:
                cases = {c.name: c for c in trials.supervisor.list_cases(case_files([CATALOGUE]))}
                wall, cpu = time.monotonic() - wall, cpu_seconds() - cpu
                print(f"start-up: {wall:.0f} s wall, {cpu:.0f} s CPU")
                for name in FAULTS[backend.name]:
                    if name in (args.cases or [name]):
                        folder = Path(args.output or scratch).resolve() / backend.name / name
                        met, row = measure(trials, cases[name], folder)
                        good.append(met)
                        print(f"{name} | {backend.name} | {row}", flush=True)
    print(f"{sum(good)} of {len(good)} meet the target")
    return int(not all(good))


if __name__ == "__main__":
    raise SystemExit(main())
