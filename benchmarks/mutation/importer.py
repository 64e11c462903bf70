"""Running the graph that the importer receives in PyTorch, with its operators tampered with."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from e2e import Program, compile_stateless
from e2e.authoring.workarounds import Workarounds
from e2e.backend.stage_log import StageLog
from e2e.backend.stateless import StateKeeper
from e2e.cache.stages import Stages
from e2e.isolation import loading
from e2e.isolation.listing import CaseInfo
from e2e.isolation.replay import Replay
from e2e.judge.compare import judge
from e2e.judge.reruns import Reruns
from e2e.program.plan import plan
from e2e.reference.trace import record
from e2e.results.records import Outcome
from e2e.torch_internals import dynamo, fast_decomposition
from e2e_backends.torch_export import interpret

from .calls import Call

Tamper = Callable[[Call], Call | None]
"""Gives the call to make in the place of one, or None to leave it."""


class Importer:
    """For one case. It is exported once, and the judge's reruns of eager serve every mutant."""

    def __init__(self, info: CaseInfo) -> None:
        torch.set_grad_enabled(True)
        self._case = case = loading.find_case(info)
        self._tamper: Tamper = lambda _: None
        self._trace, workarounds = record(case), Workarounds(case.without)
        self._reruns = Reruns(case, self._trace)
        with fast_decomposition.enabled(), tempfile.TemporaryDirectory() as folder:
            self._plan = plan(case, self._trace, workarounds)
            stages = Stages(workarounds, None, self, case.name)
            program = Program._of(self._plan, Path(folder), StageLog(), stages)
            with dynamo.without_limit():
                table = get_decomposition_table()
                first = compile_stateless(program, self._graph, decompositions=table)
        assert isinstance(first, StateKeeper)
        self._parts = first.compiled, first.groups, first.values, first.weights

    def outcome(self, tamper: Tamper) -> Outcome:
        """By the harness's own comparison."""
        self._tamper, replay = tamper, Replay()
        try:
            replay.run(self._plan, StateKeeper(*self._parts), StageLog())
        except Exception:  # As a compiler refuses operands that do not fit.
            return Outcome.ERROR
        found = judge(self._case, self._trace, self._reruns, replay.expected, replay.actual)
        return Outcome.MISMATCH if found.mismatches else Outcome.PASS

    def _graph(self, name: str, exported: Any) -> Callable[[list[Any]], Sequence[Any]]:
        plain = interpret(name, exported)

        def run(inputs: list[Any]) -> Sequence[Any]:
            with _Tampering(self._tamper):
                return plain(inputs)

        return run


class _Tampering(TorchFunctionMode):
    def __init__(self, tamper: Tamper) -> None:
        super().__init__()
        self._tamper = tamper

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_operator = isinstance(func, torch._ops.OpOverload)
        other = self._tamper(Call.of(func, args, kwargs or {})) if is_operator else None
        return other.run() if other else func(*args, **(kwargs or {}))
