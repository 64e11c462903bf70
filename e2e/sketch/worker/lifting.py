"""From a case to a sketch of the program that backends get for it, with its workarounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.isolation import loading
from e2e.isolation.listing import CaseInfo
from e2e.program.entry import Entry
from e2e.program.export import export_function
from e2e.program.plan import plan
from e2e.program.tensor_call import TensorCall
from e2e.reference import trace
from e2e.reference.state import Slot
from e2e.sketch import syntax
from e2e.sketch.records import Call, Data, InitialState, Method, Sketch, StateKind
from e2e.sketch.worker.origins import Origins
from e2e.sketch.worker.recording import Recording
from e2e.sketch.worker.tensors import Unprintable, to_data
from e2e.torch_internals.functions import FunctionMode
from e2e.torch_internals.operators import OperatorMode

_RESERVED = frozenset(dir(nn.Module()))


def lift(info: CaseInfo, level: str) -> Sketch | str:
    """The sketch, or why there is none.

    At the level `functions` each step is a call that the user's code makes, and at `operators` an
    ATen operator. Both record a real run, so sizes are numbers. `exported` records functions as
    export runs them, which keeps dynamic sizes and `.item()` symbolic.
    """
    case = loading.find_case(info)
    try:
        return _Lift(case, level).sketch()
    except Unprintable as error:
        return f"it has {error}"
    except Exception as error:
        return f"recording it raises {type(error).__name__}: {error}".splitlines()[0]


class _Lift:
    def __init__(self, case: Case, level: str) -> None:
        self._case, self._level = case, level
        workarounds = Workarounds(case.without)
        recorded = trace.record(case, digest=False)
        self._origins = Origins(case, recorded)
        with self._origins.noting_layers():
            self._plan = plan(case, recorded, workarounds)
        self._traced = Workaround.TRACED_STEP in workarounds.used
        self._slots: dict[str, Slot] = {}
        taken, seen = set(_RESERVED), set()
        for name, slot in self._plan.slots.items():
            if id(slot.get()) not in seen:
                seen.add(id(slot.get()))
                taken.add(own := syntax.identifier(name, taken))
                self._slots[syntax.STATE + own] = slot
        self._taken = taken - _RESERVED

    def sketch(self) -> Sketch:
        state = {
            n: InitialState(_kind(slot), to_data(slot.get())) for n, slot in self._slots.items()
        }
        names: dict[Entry, str] = {}
        methods: dict[str, Method] = {}
        constants: dict[str, Mapping[str, Data]] = {}
        calls = []
        for entry, flat in self._plan.steps:
            if entry not in names:
                taken = {*_RESERVED - {"forward"}, *self._taken, *methods}
                name = names[entry] = syntax.identifier(flat.call.method or "forward", taken)
                methods[name], constants[name] = self._record(entry, flat)
            name = names[entry]
            given = [to_data(tensor, strided=True) for tensor in flat.tensors()]
            arguments = dict(zip(methods[name].parameters, given, strict=False))
            calls.append(Call(name, {**arguments, **constants[name]}))
        return Sketch(methods, calls, state, self._case.without, tolerance_of(self._case)).pruned()

    def _record(self, entry: Entry, flat: TensorCall) -> tuple[Method, Mapping[str, Data]]:
        parameters: list[str] = []
        for name in flat.names():
            parameters.append(syntax.identifier(name, {*self._taken, *parameters}))
        recorded = []
        mode = OperatorMode if self._level == "operators" else FunctionMode

        def run(*tensors: Tensor) -> Sequence[Any]:
            arguments = dict(zip(parameters, tensors, strict=True))
            recording = Recording(arguments, self._state(), self._origins.here)
            with mode(recording.handle):
                results = entry.function(*tensors)
            recorded.append((recording.finish(results, self._state()), recording.constants))
            return results

        if self._level == "exported":
            export_function(self._plan.module, run, entry.examples, entry.dynamic_shapes)
        else:
            run(*flat.tensors())
        method, constants = recorded[0]
        declared = dict(zip(parameters, map(tuple, flat.dynamic()), strict=True))
        method = replace(method, dynamic={**method.dynamic, **declared})
        if self._traced:
            method = replace(method, steps=self._origins.of_traced(method.steps, flat))
        return method, constants

    def _state(self) -> dict[str, Tensor]:
        return {name: slot.get() for name, slot in self._slots.items()}


def tolerance_of(case: Case) -> tuple[float, float] | None:
    return (case.tolerance.rtol, case.tolerance.atol) if case.tolerance else None


def _kind(slot: Slot) -> StateKind:
    if not slot.registered:
        return "attribute"
    return "parameter" if isinstance(slot.get(), nn.Parameter) else "buffer"
