"""Running the program that backends get on real values, and noting each operator that it calls."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workaround
from e2e.backend.discovery import BackendRef
from e2e.backend.stage_log import StageLog
from e2e.errors import InvalidCase
from e2e.inspection.records import DistinctCall, Operation, Site, Survey
from e2e.inspection.worker.case_files import SpelledCall, copy_for_case, spell, write_case
from e2e.inspection.worker.prepared import PreparedCase
from e2e.inspection.worker.sites import values_of
from e2e.isolation import diagnostics
from e2e.isolation.listing import CaseInfo
from e2e.isolation.replay import Replay
from e2e.program.entry import Entry
from e2e.program.plan import Plan
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.values import storage_of
from e2e.sketch.records import Step
from e2e.sketch.worker.recording import READS_VALUES
from e2e.sketch.worker.spelling import operator_name
from e2e.torch_internals import eager, tracing, trees
from e2e.torch_internals.functions import FunctionMode

_KEPT = 2**62
"""The last use of a value that outlives its call."""
_DESCRIBES = re.compile(r"\.(shape|dtype|device|ndim)\.__get__$|\.(size|dim)$")
"""The commonest of the functions that compute nothing, which are not worth spelling out."""


def survey(info: CaseInfo, backend: BackendRef, folder: Path) -> Survey | str:
    """Writes a case for each distinct call to `folder`. Gives the reason if there is no survey."""
    try:
        prepared = PreparedCase(info, backend.load())
        # Libraries take other paths under export, and those are what the compiler is given.
        with contextlib.suppress(Exception):
            return _Surveyor(prepared, folder, exporting=True).run()
        return _Surveyor(prepared, folder, exporting=False).run()
    except InvalidCase as error:
        return str(error)
    except Exception as error:
        return f"PyTorch raises {diagnostics.of_exception(error, '')}"


class _Surveyor:
    """An executable that is PyTorch itself."""

    def __init__(self, prepared: PreparedCase, folder: Path, exporting: bool) -> None:
        self._sites, self._folder, self._exporting = prepared.sites, folder, exporting
        self._case: Case = prepared.case
        with self._sites.noting_layers():
            self._plan: Plan = prepared.plan()
        self.state = self._plan.state
        # A model with state is never exported strictly, so its `int(x)` must not be either.
        self._strict = Workaround.STRICT_EXPORT in self._plan.workarounds.used
        self._distinct: dict[SpelledCall, DistinctCall] = {}
        self._calls: list[Sequence[Operation]] = []
        self._flow, self._given = _Flow(), set[int | None]()
        self._noted: list[tuple[DistinctCall, Site, int | None]] = []

    def run(self) -> Survey:
        Replay().run(self._plan, self, StageLog())
        return Survey(list(self._distinct.values()), self._calls)

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        self._flow, self._noted = _Flow(), []
        self._given = {storage_of(arg) for arg in args} - {None}
        self._sites.start_call()
        exporting = tracing.as_if_exporting() if self._exporting else contextlib.nullcontext()
        with uncompiled(), exporting, FunctionMode(self._handle), ControlFlow():
            results = entry.function(*args)
        operations = self._flow.finish([*results, *args, *self.state().values()])

        sites = [site for _, site, _ in self._noted]
        if Workaround.TRACED_STEP in self._plan.workarounds.used:
            steps = [Step("", distinct.operator, site) for distinct, site, _ in self._noted]
            placed = self._sites.of_traced(steps, self._plan.steps[len(self._calls)][1])
            sites = [step.origin for step in placed if isinstance(step.origin, Site)]
        for (distinct, _, position), site in zip(self._noted, sites, strict=True):
            distinct.sites[site] = distinct.sites.get(site, 0) + 1
            if position is not None:
                operations[position] = replace(operations[position], site=site)
        self._calls.append(operations)
        return results, args

    def _handle(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        operator = operator_name(function)
        if _DESCRIBES.search(operator):
            return function(*args, **kwargs)
        inputs = [leaf for leaf in trees.flatten((args, kwargs))[0] if isinstance(leaf, Tensor)]
        spelled, tensors = spell(function, args, kwargs, self._given)
        before = [] if spelled in self._distinct else list(map(copy_for_case, tensors))
        counts = list(map(eager.write_count, inputs))
        result = function(*args, **kwargs)

        values = values_of(operator, args, result)
        if not (values or READS_VALUES.search(operator)):
            return result
        site = self._sites.here()
        key = self._sites.key(site, operator) if values else None
        written = [t for t, n in zip(inputs, counts, strict=True) if eager.write_count(t) != n]
        if values and not written and all(any(v is t for t in inputs) for v in values):
            return result  # Such as `contiguous()`, or dropout in eval mode.
        if spelled not in self._distinct:
            case = self._case
            if not (values or self._strict):
                case = replace(case, without=[*case.without, Workaround.STRICT_EXPORT.value])
            file = write_case(self._folder, len(self._distinct) + 1, spelled, before, case)
            self._distinct[spelled] = DistinctCall(operator, spelled.code, spelled.arguments, file)
        position = (
            self._flow.add(Operation(key, operator, site, 0), inputs, values, written)
            if key
            else None
        )
        self._noted.append((self._distinct[spelled], site, position))
        return result


class _Flow:
    """The operations of one call, and how long the value of each is needed."""

    def __init__(self) -> None:
        self._operations: list[Operation] = []
        self._last_use: dict[int, int] = {}
        self._makers: dict[int, tuple[Tensor, int]] = {}
        self._writers: dict[int | None, list[int]] = {}

    def add(
        self,
        operation: Operation,
        inputs: Sequence[Tensor],
        values: Sequence[Tensor],
        written: Sequence[Tensor],
    ) -> int:
        position = len(self._operations)
        self._operations.append(operation)
        self._use(inputs, position)
        # The tensors are kept, so that no other gets their ids or their memory.
        self._makers |= {id(value): (value, position) for value in values}
        for tensor in written:
            self._writers.setdefault(storage_of(tensor), []).append(position)
        return position

    def finish(self, kept: Sequence[Any]) -> list[Operation]:
        self._use([each for each in kept if isinstance(each, Tensor)], _KEPT)
        return [
            replace(operation, last_use=self._last_use.get(position, position))
            for position, operation in enumerate(self._operations)
        ]

    def _use(self, tensors: Sequence[Tensor], position: int) -> None:
        for tensor in tensors:
            made = [self._makers[id(tensor)][1]] if id(tensor) in self._makers else []
            self._last_use |= dict.fromkeys(
                [*made, *self._writers.get(storage_of(tensor), ())], position
            )
