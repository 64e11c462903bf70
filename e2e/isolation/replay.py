"""Making a trace's calls on compiled code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.backend.interface import Executable, Program
from e2e.backend.stage_log import StageLog
from e2e.judge.compare import Comparison
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.trace import Call, seed
from e2e.reference.values import Observation, identical, snapshots
from e2e.results.records import Mismatch, Stage
from e2e.torch_internals import trees


def replay(
    case: Case, plan: Plan, executable: Executable, comparison: Comparison, log: StageLog
) -> None:
    """Make each call, and add what it left behind to `comparison`."""
    seed(1)  # Not eager's stream: no backend may pass by drawing the same random numbers.
    state = plan.steps[0][1].call.before
    held: dict[tuple[int, str], tuple[Any, Any]] = {}
    outputs = []
    for number, (entry, flat) in enumerate(plan.steps, 1):
        call = flat.call
        log.enter(Stage.RUN)
        results, arguments = executable.call(entry, flat.tensors())
        live = flat.name_results(results)
        left = flat.name_arguments(arguments)
        actual = Observation(snapshots(live), left, snapshots(executable.state()))

        log.enter(Stage.COMPARE)
        expected = replace(call.after, input=flat.expected_arguments(call.after.input))
        if case.statistical and call.random:
            # An argument that was filled with random numbers has nothing to be compared with.
            given = flat.name_arguments(flat.originals())
            kept = {name: v for name, v in expected.input.items() if identical(v, given[name])}
            expected = replace(expected, input=kept)
        comparison.add(number, expected, actual, (call.before, state))
        state = actual.state
        outputs.append(actual.output)
        for (origin, name), (value, copy) in list(held.items()):
            if not identical(value, copy):
                detail = f"{name} of call {origin} was overwritten after it had been returned"
                comparison.mismatches.append(Mismatch(number, "output", name, detail))
                del held[origin, name]
        held |= {(number, n): (live[n], actual.output[n]) for n in call.steady if n in live}

    if not any(mismatch.what == "output" for mismatch in comparison.mismatches):
        calls = [flat.call for _, flat in plan.steps]
        if failure := failed_check(case, calls, outputs):
            comparison.mismatches.append(Mismatch(len(calls), "output", "result", failure))


def failed_check(
    case: Case, calls: Sequence[Call], outputs: Sequence[Mapping[str, Any]]
) -> str | None:
    """What the case's own `check`, if it has one, finds wrong with these results."""
    if case.check is None:
        return None
    results = [
        trees.unflatten([output[name] for name in call.after.output], call.structure)
        for call, output in zip(calls, outputs, strict=True)
    ]
    try:
        verdict = case.check(results)
    except AssertionError as error:
        return f"the case's check failed: {error}".removesuffix(": ")
    return None if verdict is None or verdict else "the case's check returned False"


class Uncompiled:
    """The program run by PyTorch just as backends get it, help and all."""

    def __init__(self, program: Program | Plan) -> None:
        self.state = program.state

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        return entry.function(*args), args
