"""From a trace to a program: which entries to compile, and which of them serves each call."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from e2e.authoring.case import Case
from e2e.authoring.training import TrainingStep
from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.cache.store import key_of
from e2e.program.entry import Entry
from e2e.program.export import export_function
from e2e.program.tensor_call import TensorCall
from e2e.program.workarounds.state_as_buffers import StateAsBuffers
from e2e.program.workarounds.strict_export import strictly_exported
from e2e.reference.arguments import Use
from e2e.reference.state import Slot
from e2e.reference.trace import Trace, instantiate
from e2e.torch_internals import tracing


@dataclass(frozen=True)
class Plan:
    module: nn.Module
    entries: Sequence[Entry]
    slots: Mapping[str, Slot]
    """Where the module has each piece of the state that a backend keeps."""
    written: frozenset[str]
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
    eager = instantiate(case)
    holders = StateAsBuffers(eager, trace, workarounds)
    module, slots, traced = eager, holders.slots, None
    if isinstance(eager, TrainingStep) and workarounds.use(Workaround.TRACED_STEP):
        from e2e.program.workarounds.traced_step import TracedStep  # Needs a recent torch.

        traced = TracedStep(eager, slots, trace, workarounds)
        module, slots = traced.module, traced.slots

    entries: list[Entry] = []
    candidates: dict[Hashable, list[tuple[Entry, Callable[[list[Tensor]], bool]]]]
    candidates = defaultdict(list)
    steps = []
    for call in trace.calls:
        if not (traced and traced.first_differs):
            call = replace(call, mode=replace(call.mode, first=False))
        flat = TensorCall.of(call, workarounds, static_shapes)
        tensors = flat.originals()
        state = {name: call.before[name] for name in slots if name in call.before and not traced}
        alike = candidates[_kind(flat, tensors, state)]
        entry = next((entry for entry, admits in alike if admits(tensors)), None)
        if entry is None:
            function = flat.function(strictly_exported(eager, flat, workarounds), holders)
            function = traced.function(flat, function) if traced else function
            stem = re.sub(r"\W", "_", call.method or "forward", flags=re.ASCII)
            examples = tuple(flat.tensors())
            entry = Entry(f"{stem}_{len(entries)}", function, examples, flat.dynamic(), state)
            entries.append(entry)
            alike.append((entry, _admission(module, entry)))
        steps.append((entry, flat))
    origin = case.name, case.definition.__module__, sorted(workarounds.declined)
    calls = [entry.name for entry, _ in steps]
    digest = key_of(origin, trace.digest, list(candidates), calls)
    return Plan(module, entries, slots, trace.written, workarounds, digest, steps)


def _kind(flat: TensorCall, tensors: Sequence[Tensor], state: dict[str, object]) -> Hashable:
    """All that compiled code has built in. Calls of one kind differ in dynamic sizes at most."""
    call = flat.call
    leaves = [
        (leaf.source, leaf.geometry) if isinstance(leaf, Use) else (type(leaf), _constant(leaf))
        for leaf in call.arguments.leaves
    ]
    types = [_type(tensor, dims) for tensor, dims in zip(tensors, flat.dynamic(), strict=True)]
    shapes = [(name, _type(v, ())) for name, v in state.items() if isinstance(v, Tensor)]
    return repr((call.method, call.mode, call.arguments.structure, leaves, types, shapes))


def _constant(leaf: object) -> object:
    """The text of an array or of an object may leave out what tells two of them apart."""
    exact = int | float | complex | str | torch.dtype | slice | None
    return leaf if isinstance(leaf, exact) else id(leaf)


def _type(tensor: Tensor, dynamic: Sequence[int]) -> Hashable:
    sizes = tuple(-1 if dim in dynamic else size for dim, size in enumerate(tensor.shape))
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
        return program is None or tracing.guards_hold(program, tensors)

    return admits
