"""From a trace to a program: which entries to compile, and which of them serves each call."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from e2e.authoring.case import Case
from e2e.authoring.sizes import Declared, solve
from e2e.authoring.training import TrainingStep
from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.cache.store import key_of
from e2e.program.entry import Entry, on_its_own
from e2e.program.export import export_function
from e2e.program.tensor_call import TensorCall
from e2e.program.workarounds.scheduled import Scheduled
from e2e.program.workarounds.state_as_buffers import StateAsBuffers
from e2e.program.workarounds.strict_export import strictly_exported
from e2e.reference.arguments import check_dimensions
from e2e.reference.calls import Trace
from e2e.reference.factory import seed
from e2e.reference.history import built_in
from e2e.reference.instance import Instance
from e2e.reference.state import Slot
from e2e.torch_internals import tracing


@dataclass(frozen=True)
class Plan:
    module: nn.Module
    entries: Sequence[Entry]
    slots: Mapping[str, Slot]
    """Where the module has each piece of the state that a backend keeps."""
    written: frozenset[str]
    weights: frozenset[str]
    workarounds: Workarounds
    digest: str
    """Tells this program from any other, for the cache."""
    steps: Sequence[tuple[Entry, TensorCall]]

    def state(self) -> dict[str, Tensor]:
        return {name: slot.get() for name, slot in self.slots.items()}


def plan(
    case: Case,
    trace: Trace,
    workarounds: Workarounds,
    static_shapes: bool = False,
) -> Plan:
    check_dimensions(case.dynamic, [(call.method, call.arguments) for call in trace.calls])
    state = [value for value in trace.calls[0].before.values() if isinstance(value, Tensor)]
    scheduled = Scheduled.of([call.mode for call in trace.calls], state)
    if scheduled.values and Workaround.TRACED_STEP not in workarounds.declined:
        # An optimizer that needs its settings as numbers gets an entry for each of their values.
        with contextlib.suppress(RuntimeError, TypeError, ValueError):
            return _plan(case, trace, workarounds, static_shapes, scheduled)
    return _plan(case, trace, workarounds, static_shapes, Scheduled({}))


def _plan(
    case: Case, trace: Trace, workarounds: Workarounds, static_shapes: bool, scheduled: Scheduled
) -> Plan:
    instance = Instance(case, trace)
    seed(1)  # Not eager's stream: a number that is drawn while tracing must not be right by luck.
    eager, buffers = instance.module, StateAsBuffers(instance, trace, workarounds)
    module, slots, traced = eager, buffers.slots, None
    if isinstance(eager, TrainingStep) and workarounds.use(Workaround.TRACED_STEP):
        from e2e.program.workarounds.traced_step import TracedStep  # Needs a recent torch.

        traced = TracedStep(eager, slots, trace, workarounds)
        module, slots = traced.module, traced.slots

    entries: list[Entry] = []
    candidates: dict[Hashable, list[tuple[Entry, Callable[[list[Tensor]], bool]]]]
    candidates = defaultdict(list)
    steps = []
    for number, call in enumerate(trace.calls):
        if not (traced and traced.first_differs):
            call = replace(call, mode=replace(call.mode, first=False))
        call = replace(call, mode=scheduled.put_in(call.mode, [None] * len(scheduled.values)))
        step = TensorCall.of(call, number, workarounds, static_shapes)
        step = replace(step, settings=scheduled.arguments(number))
        tensors = step.originals()
        state = {name: call.before[name] for name in slots if name in call.before and not traced}
        alike = candidates[_kind(step, tensors, state)]
        entry = next((entry for entry, admits in alike if admits(tensors)), None)
        if entry is None:
            function = step.function(
                instance, buffers, strictly_exported(instance, step, workarounds)
            )
            function = traced.function(step, function, scheduled) if traced else function
            stem = re.sub(r"\W", "_", call.method or "forward", flags=re.ASCII)
            examples = tuple(step.tensors())
            name = f"{stem}_{len(entries)}"
            entry = Entry(name, on_its_own(function, name), examples, step.dynamic(), state)
            entries.append(entry)
            alike.append((entry, _admission(module, entry)))
        steps.append((entry, step))
    origin = case.name, case.definition.__module__, sorted(workarounds.declined)
    calls = [entry.name for entry, _ in steps]
    digest = key_of(origin, trace.digest, list(candidates), calls)
    weights = trace.weights.intersection(slots)
    return Plan(module, entries, slots, trace.written, weights, workarounds, digest, steps)


def _kind(step: TensorCall, tensors: Sequence[Tensor], state: dict[str, object]) -> Hashable:
    """All that compiled code has built in. Calls of one kind differ in dynamic sizes at most."""
    call, arguments = step.call, step.call.arguments
    uses = [(use.source, use.geometry) for use in arguments.uses]
    passed = built_in(arguments.layout), arguments.keywords, uses
    carried = [(each.names, each.stays) for each in call.carried]
    dtypes = [_type(tensor, dims) for tensor, dims in zip(tensors, step.dynamic(), strict=True)]
    shapes = [(name, _type(v, {})) for name, v in state.items() if isinstance(v, Tensor)]
    return repr((call.method, call.mode, call.scene, passed, carried, call.stored, dtypes, shapes))


def _type(tensor: Tensor, dynamic: Declared) -> Hashable:
    named = {dim: (d.__name__, d.min, d.max) if d else -1 for dim, d in dynamic.items()}
    sizes = tuple(named.get(dim, size) for dim, size in enumerate(tensor.shape))
    strided = tensor.layout is torch.strided and not tensor.is_contiguous()
    return tensor.dtype, sizes, tensor.layout, strided and tensor.stride(), tensor.requires_grad


def _admission(module: nn.Module, entry: Entry) -> Callable[[list[Tensor]], bool]:
    """Whether the entry is right for other sizes. The program may have fixed or tied some."""

    @functools.cache
    def exported() -> "torch.export.ExportedProgram | None":
        try:
            return export_function(module, entry.function, entry.examples, entry.dynamic_shapes)
        except Exception:
            return None  # The backend's own export will meet this refusal, and report it.

    def admits(tensors: list[Tensor]) -> bool:
        if [t.shape for t in tensors] == [t.shape for t in entry.examples]:
            return True
        program = exported()
        pairs = enumerate(zip(tensors, entry._dynamic, strict=True))
        roots = solve({str(number): (tensor.shape, dims) for number, (tensor, dims) in pairs})
        return program is None or tracing.guards_hold(program, tensors, roots)

    return admits
