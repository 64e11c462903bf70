"""Stateful programs on a compiler of pure functions: state goes in as arguments and comes back."""

import functools
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from e2e.authoring.workarounds import Workaround
from e2e.backend.interface import Executable, Program
from e2e.errors import HarnessError
from e2e.program.entry import Entry
from e2e.program.export import Decompositions, export_function
from e2e.reference.state import swapped
from e2e.reference.values import replica, resolved
from e2e.torch_internals import fast_decomposition, tracing

Function = Callable[[list[Tensor]], Sequence[Any]]
Compiler = Callable[[str, "torch.export.ExportedProgram"], Function]
_TOKEN = "<token>"
"""Stands for a result that only orders the graph's side effects."""
_Exported = tuple["torch.export.ExportedProgram", list[str]]


def compile_stateless(
    program: Program,
    compile_graph: Compiler,
    *,
    decompositions: Decompositions | Literal["none"] | None = None,
) -> Executable:
    """Export each entry as a pure graph, and compile it with `compile_graph(name, exported)`.

    That gives a function from a list of the graph's user inputs to all of the graph's results.
    The inputs are contiguous, and are checked afterwards: hand the compiled code their own memory.
    If it cannot have that, put None in their places in the list, and they are not judged.
    `decompositions` is for `run_decompositions`; None means PyTorch's default table. With "none",
    a graph that writes to nothing stays as export made it, and any other is only made functional.
    """
    state = program.state()
    passed = bool(state) and program.use_workaround(Workaround.STATE_AS_ARGUMENTS)
    groups = _groups(program) if passed else []
    external = passed and program.weights and program.use_workaround(Workaround.EXTERNAL_WEIGHTS)
    weights = program.weights if external else frozenset()
    compiled = {}
    for entry in program.entries:
        program.enter("export")
        make = functools.partial(_decomposed, program, entry, groups, weights, decompositions)
        key = (
            (f"{entry.name} as is", {})
            if decompositions == "none"
            else (entry.name, decompositions)
        )
        exported, rebound = program._cache.exported(*key, make, _dump, _load)
        # Read before compiling: torch-mlir's importer changes the program that it is given.
        targets = updated_by_results(exported)
        program.enter("compile")
        compiled[entry] = compile_graph(entry.name, exported), targets, rebound
    return StateKeeper(compiled, groups, state, weights)


def warm_up_export(decompositions: Decompositions) -> None:
    """Pay for export's lazy imports and tables. It computes nothing, so forking stays safe."""
    fast_decomposition.prove()
    layer = torch.nn.Linear(2, 2)
    exported = export_function(layer, layer, [torch.zeros(2, 2)], [{0: torch.export.Dim.AUTO}])
    exported.run_decompositions(dict(decompositions))


def _groups(program: Program) -> list[list[str]]:
    """The names of the state, with those of one tensor together."""
    groups: dict[int, list[str]] = {}
    for name, value in program.state().items():
        groups.setdefault(id(value), []).append(name)
    return list(groups.values())


def _decomposed(
    program: Program,
    entry: Entry,
    groups: list[list[str]],
    weights: Collection[str],
    table: Decompositions | Literal["none"] | None,
) -> _Exported:
    fast_decomposition.prove()
    exported, rebound = _export(program, entry, groups, weights)
    if table != "none":
        exported = exported.run_decompositions(None if table is None else dict(table))
    elif not tracing.is_functional(exported):
        exported = exported.run_decompositions({})
    if groups:
        _make_buffers_persistent(exported)
    program.artifact(f"{entry.name}.export.txt").write_text(str(exported), encoding="utf-8")
    return exported, rebound


def _dump(value: _Exported) -> bytes:
    return pickle.dumps((tracing.save_exported(value[0]), value[1]))


def _load(data: bytes) -> _Exported:
    exported, rebound = pickle.loads(data)
    return tracing.load_exported(exported), rebound


def _export(
    program: Program, entry: Entry, groups: list[list[str]], weights: Collection[str]
) -> _Exported:
    """The entry with the state as leading arguments, and the state that it rebinds as results."""
    slots = {name: program._slots[name] for group in groups for name in group}
    rebound: list[str] = []

    def pure(*tensors: Tensor) -> tuple[Tensor, ...]:
        given = {name: t for group, t in zip(groups, tensors, strict=False) for name in group}
        with swapped(slots.values(), given.values()):
            results = entry.function(*tensors[len(groups) :])
            new = {
                name: slot.get() for name, slot in slots.items() if slot.get() is not given[name]
            }
        rebound[:] = new
        return *new.values(), *results

    state = program.state()
    examples = [
        state[name].detach() if name in weights else _example(entry._state.get(name), state[name])
        for name, *_ in groups
    ]
    shapes = [*(None for _ in groups), *entry.dynamic_shapes]
    # Export lists the module's own state too, though it is unused, and the cache would store it.
    with swapped([slots[name] for name in weights], [_stub(state[name]) for name in weights]):
        exported = export_function(program.module, pure, [*examples, *entry.examples], shapes)
    return exported, rebound


def _stub(weight: Tensor) -> Tensor:
    stub = torch.zeros(1)
    return torch.nn.Parameter(stub) if isinstance(weight, torch.nn.Parameter) else stub


def _example(at_first_call: object, at_start: Tensor) -> Tensor:
    """State may have been rebound to another shape by the time an entry is first called."""
    tensor = at_first_call if isinstance(at_first_call, Tensor) else at_start
    return replica(resolved(tensor))


def _make_buffers_persistent(exported: "torch.export.ExportedProgram") -> None:
    """The module's own state is still listed, unused, and importers seek it in `state_dict`."""
    for spec in exported.graph_signature.input_specs:
        if spec.persistent is False and spec.target:
            spec.persistent = True
            exported.state_dict[spec.target] = exported.constants.pop(spec.target)


def updated_by_results(exported: "torch.export.ExportedProgram") -> list[int | str | None]:
    """For each result, the input (by position) or buffer (by name) that it updates, if any."""
    signature = exported.graph_signature
    positions = {name: index for index, name in enumerate(signature.user_inputs)}
    return [
        _TOKEN
        if spec.kind.name == "TOKEN"
        else spec.target and positions.get(spec.target, spec.target.removeprefix("root."))
        for spec in signature.output_specs
    ]


def _copy(tensor: Tensor) -> Tensor:
    return resolved(tensor).clone(memory_format=torch.contiguous_format)


class StateKeeper:
    """Passes the state to pure functions, and takes its new values from their results."""

    def __init__(
        self,
        compiled: Mapping[Any, tuple[Function, Sequence[int | str | None], Sequence[str]]],
        groups: Sequence[Sequence[str]],
        state: Mapping[str, Tensor],
        weights: Collection[str] = (),
    ) -> None:
        self.compiled, self.groups, self.weights = compiled, groups, weights
        self.values = {name: self.own(name, value) for name, value in state.items()}
        self.unseen: set[str] = set()

    def own(self, name: str, value: Tensor) -> Tensor:
        """Compiled code gets the weights' own memory, where a write to them then shows."""
        return resolved(value).contiguous() if name in self.weights else _copy(value)

    def call(self, entry: Entry, args: Sequence[Tensor]) -> tuple[list[Any], list[Any]]:
        function, targets, rebound = self.compiled[entry]
        inputs = [self.own(name, self.values[name]) for name, *_ in self.groups]
        inputs += [resolved(a).contiguous() if a.layout is torch.strided else a for a in args]
        returned = function(after := list(inputs))
        unseen = {at for at, value in enumerate(after) if value is None}.difference(targets)
        count = len(returned) if isinstance(returned, Sequence) else "no list"
        if count != len(targets):
            raise HarnessError(
                f"the graph of {entry.name} has {len(targets)} results, updates of its inputs "
                f"included, but the function from compile_graph returned {count}"
            )
        results = []
        for target, value in zip(targets, returned, strict=True):
            if target is None:
                results.append(value)
            elif isinstance(target, int):
                inputs[target] = value
            elif target != _TOKEN:
                self.values[target] = value
        for group, value in zip(self.groups, inputs, strict=False):
            self.values |= dict.fromkeys(group, value)
        self.values |= dict(zip(rebound, results, strict=False))
        hidden = (group for at, group in enumerate(self.groups) if at in unseen)
        self.unseen = {name for group in hidden for name in group}.difference(rebound)
        left = [None if at in unseen else value for at, value in enumerate(inputs)]
        return results[len(rebound) :], left[len(self.groups) :]

    def state(self) -> Mapping[str, Tensor | None]:
        return {**self.values, **dict.fromkeys(self.unseen)}
