"""One test as a recording: its IR, its calls, and what they must leave."""

import contextlib
import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.workarounds import Workarounds
from e2e.backend.interface import Backend, Executable, Program, declined_workarounds
from e2e.backend.pipeline import Pipeline
from e2e.backend.recording import Recording
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.isolation import loading
from e2e.isolation.listing import CaseInfo
from e2e.isolation.replay import Replay, Uncompiled, left_by
from e2e.isolation.runner import compiling
from e2e.judge.choices import OPEN_OPERATORS
from e2e.program.plan import Plan, plan
from e2e.recording.worker import expected
from e2e.recording.worker.recorder import Recorder, Source
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.trace import record
from e2e.reference.values import Place, as_tensor, snapshot
from e2e.results.records import NOUNS, TYPE, Outcome, Result
from e2e.torch_internals import fast_decomposition, schemas, trees
from e2e.torch_internals.operators import OperatorMode, tensors_in

_MOST_KNOWN_ELEMENTS = 10**7


class Test:
    """`result` is how it has ended. Its front must get as far as the runtime."""

    def __init__(self, info: CaseInfo, backend: Pipeline, result: Result, scratch: Path) -> None:
        case = loading.find_case(info)
        self._case = replace(case, without=[*case.without, *declined_workarounds(backend)])
        self._trace = record(self._case, digest=False)
        self._backend, self._result, self._scratch = backend, result, scratch
        wrong = [m for m in result.mismatches if m.index is not None or m.kind == TYPE]
        self._wrong = [m for m in wrong if m.call == wrong[0].call]
        self._calls = self._wrong[0].call if self._wrong else len(self._trace.calls)

    def recording(self, start: Recording) -> Recording:
        """`start` has no IR and no calls yet."""
        recorder, actual = Recorder(), self._actual()
        recorder.dialects = self._backend.runtime.dialects
        checks: list[tuple[Source, Recording.Expected, bool]] = []
        with self._compiled(replace(self._backend, runtime=recorder)) as (planned, executable):
            for number, (_, step) in enumerate(planned.steps):
                left, wanted = left_by(executable, planned, number, {}), step.expected()
                for place, value in wanted.items():
                    given = actual[number].get(place) if number < len(actual) else None
                    source = recorder.source(left.get(place))
                    if source and (found := self._check(number, place, value, given)):
                        checks.append((source, *found))
        # One tolerance may have to serve all values, so a wrong one is checked alone.
        checks = [check for check in checks if check[2]][:1] or checks
        names, _ = files_of(self._backend, recorder, start.folder, self._result.help)
        calls = [
            Recording.Call(names[ir], function, arguments, _of_call(number, checks))
            for number, (ir, function, arguments) in enumerate(recorder.calls)
        ]
        while self._wrong and checks and not calls[-1].expected:
            calls.pop()
        return replace(start, modules=dict(zip(names, recorder.irs, strict=True)), calls=calls)

    def known(self) -> list[Tensor]:
        """What eager's operators take and give, and those that they can be decomposed into."""
        found: list[Tensor] = []
        room = _MOST_KNOWN_ELEMENTS

        def watch(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            nonlocal room
            before = trees.mapped(snapshot, (args, kwargs))
            result = function(*args, **kwargs)
            for tensor in tensors_in(trees.flatten((before, result))[0]):
                if tensor.layout is torch.strided and (room := room - tensor.numel()) > 0:
                    found.append(snapshot(tensor))
            if room > 0 and (rule := schemas.decomposition(function)):
                with contextlib.suppress(Exception), OperatorMode(watch):
                    rule(*before[0], **before[1])
            return result

        planned = self._plan()
        with contextlib.suppress(Exception), uncompiled(), ControlFlow(), OperatorMode(watch):
            for number in range(len(planned.steps)):
                left_by(Uncompiled(planned), planned, number, {})
        return found

    def _check(
        self, number: int, place: Place, value: Any, given: Any
    ) -> tuple[Recording.Expected, bool] | None:
        """What is expected there, if anything, and whether it is known to be wrong."""
        trace, name = self._trace, f"{NOUNS[place[0]]}{place[1]} after call {number + 1}"
        if (wanted := as_tensor(value)) is None:
            return None
        got = as_tensor(given)
        if got is not None and not isinstance(value, Tensor):
            wanted = wanted.to(got.dtype)
        fits = got is not None and (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        for mismatch in self._wrong:
            if (mismatch.call - 1, (mismatch.what, mismatch.name)) == (number, place):
                if got is None or not fits:
                    return expected.unseen(wanted, name, trace.halves), True
                index = tuple(mismatch.index or ())
                return expected.wrong(wanted, got, index, name, trace.halves), True
        if wanted.is_complex() or place in trace.calls[number].random:
            return None
        if got is not None:
            found = expected.seen(wanted, got, name, trace.halves) if fits else None
            return (found, False) if found else None
        is_open = trace.allocates or trace.operators & OPEN_OPERATORS or self._case.check_only
        return None if is_open else (expected.unseen(wanted, name, trace.halves), False)

    def _actual(self) -> Sequence[Mapping[Place, Any]]:
        replay = Replay()
        if self._result.outcome in (Outcome.PASS, Outcome.MISMATCH):
            with contextlib.suppress(Exception), self._compiled(self._backend) as compiled:
                replay.run(*compiled, StageLog())  # A later call may be refused.
        return replay.actual

    def _plan(self) -> Plan:
        whole = plan(self._case, self._trace, Workarounds(self._case.without), False)
        return replace(whole, steps=whole.steps[: self._calls])

    @contextlib.contextmanager
    def _compiled(self, backend: Backend) -> Iterator[tuple[Plan, Executable]]:
        with fast_decomposition.enabled(), compiling():
            planned = self._plan()
            program = Program._of(planned, self._scratch, StageLog(), Stages(planned.workarounds))
            yield planned, backend.compile(program)


def files_of(
    backend: Pipeline, recorder: Recorder, folder: Path, workarounds: Collection[str]
) -> tuple[list[str], list[list[str]]]:
    """The file that each IR is in, and the front's commands that make those of its artifacts."""
    runtime = copy.copy(backend.runtime)
    vars(runtime)["commands"] = lambda file, keep_f64: [["", file]]
    artifacts = sorted(file.name for file in folder.iterdir())
    lines = backend.front.commands(artifacts, workarounds, runtime)
    handed_on = [file for program, file, *_ in lines if not program]
    names = []
    for number, ir in enumerate(recorder.irs, 1):
        own = (f for f in handed_on if len(recorder.irs) == 1 or f.split(".")[0] in ir.functions)
        names.append(next(own, f"module_{number}.mlir"))
    return names, [line for line in lines if line[0]]


def _of_call(
    number: int, checks: Sequence[tuple[Source, Recording.Expected, bool]]
) -> dict[int, Recording.Expected]:
    return {position: check for (call, position), check, _ in checks if call == number}
