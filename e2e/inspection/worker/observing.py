"""Judging the values of chosen operations inside the compiled model."""

import contextlib
import math
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from e2e.backend.discovery import BackendRef
from e2e.backend.interface import Executable, Program
from e2e.backend.stage_log import StageLog
from e2e.cache.stages import Stages
from e2e.errors import HarnessError
from e2e.inspection.records import Key, ObservedValues
from e2e.inspection.worker.prepared import PreparedCase
from e2e.inspection.worker.sites import Sites, values_of
from e2e.isolation import diagnostics
from e2e.isolation.inside import Inside
from e2e.isolation.listing import CaseInfo
from e2e.isolation.runner import compiling
from e2e.judge.compare import judge
from e2e.judge.reruns import Reruns
from e2e.program.plan import Plan
from e2e.program.taps import Visit
from e2e.results.records import LAYER
from e2e.sketch.worker.spelling import operator_name
from e2e.torch_internals import fast_decomposition
from e2e.torch_internals.functions import FunctionMode


def observe(
    info: CaseInfo, ref: BackendRef, number: int, keys: Collection[Key]
) -> ObservedValues | str:
    """For the call of that number, from 1. Gives the reason if the model cannot be observed."""
    prepared = PreparedCase(info, backend := ref.load())
    case, trace, log = prepared.case, prepared.trace, StageLog()
    operations = _Operations(prepared.sites, keys)
    with tempfile.TemporaryDirectory() as folder, fast_decomposition.enabled(), compiling():

        def compiler(plan: Plan) -> Executable:
            stages = Stages(plan.workarounds, None, backend, case.name)
            return backend.compile(Program._of(plan, Path(folder), log, stages))

        inside = Inside(case, trace, prepared.plan, lambda _: operations, number)
        try:
            seen = inside.observe(compiler, log)
        except HarnessError:
            raise
        except Exception as error:
            return f"error at {log.stage}: {diagnostics.of_exception(error, '')}"
    if seen is None:
        return "none of them has a value"

    kinds = {
        m.name: m.kind for m in seen.judgement.mismatches if (m.call, m.what) == (number, LAYER)
    }
    errors: dict[Key, float] = {}
    for name in seen.names[number - 1]:
        size = seen.judgement.errors.get((number - 1, (LAYER, name)), 0.0)
        size = size if kinds.get(name, "values") == "values" else math.inf
        key = operations.keys[name]
        errors[key] = max(errors.get(key, 0), size)
    whole = judge(case, trace, Reruns(case, trace), seen.replay.expected, seen.replay.actual)
    persists = bool(whole.mismatches or seen.replay.overwritten)
    return ObservedValues(errors, frozenset(operations.keys[name] for name in kinds), persists)


class _Operations:
    def __init__(self, sites: Sites, keys: Collection[Key]) -> None:
        self.keys: dict[str, Key] = {}
        """The operation behind each value's name."""
        self._sites, self._chosen = sites, frozenset(keys)
        self._operators = {key[3] for key in keys}

    @contextlib.contextmanager
    def visiting(self, visit: Visit) -> Iterator[None]:
        def handle(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            result, operator = func(*args, **kwargs), operator_name(func)
            values = values_of(operator, args, result) if operator in self._operators else []
            if values and (key := self._sites.key(self._sites.here(), operator)) in self._chosen:
                for position, value in enumerate(values):
                    self.keys[name := f"{key}[{position}]"] = key
                    visit(name, value, True)
            return result

        self._sites.start_call()
        with FunctionMode(handle):
            yield

    def close(self) -> None:
        pass
