"""A new instance of a case's module, on which any call of a trace can be made again."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.case import Case
from e2e.authoring.training import TrainingStep
from e2e.errors import InvalidCase
from e2e.reference.archive import Archive, page_out
from e2e.reference.calls import Call, Trace
from e2e.reference.contents import Contents
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.dropout import Masks
from e2e.reference.factory import instantiate, variables_of
from e2e.reference.state import find_slots, training_state
from e2e.reference.trace import Recorder, target_of
from e2e.reference.values import Observation, Place, snapshots
from e2e.reference.variables import Variable
from e2e.torch_internals import trees

_UNREPEATABLE = "the scenario does not do the same when it is run again"


class Instance:
    def __init__(self, case: Case, trace: Trace) -> None:
        self._calls, self._weights = trace.calls, trace.weights
        self._scenes: list[Sequence[tuple[Variable, Contents | None]]] = [()] * len(trace.calls)
        if trace.needs_rehearsal:
            # The hooks and containers that each call finds must be this instance's own.
            recorder = Recorder(case, trace.needs_dry_run, digest=False)
            self._calls = recorder.run(rewind_module=True).calls
            if list(map(_outline, self._calls)) != list(map(_outline, trace.calls)):
                raise InvalidCase(_UNREPEATABLE)
            self._scenes = list(map(recorder.history.found_by, range(len(self._calls))))
            self.module, self._variables = recorder.module, recorder.variables
        else:
            self.module = instantiate(case, trace.needs_dry_run)
            self._variables = variables_of(case, self.module)
        self.modules = self._variables.modules
        slots = find_slots(self._variables.look_inside())
        if missing := [name for name in trace.kept if name not in slots]:
            raise InvalidCase(f"the factory does not make `{missing[0]}` each time")
        self.slots = {name: slots[name] for name in trace.kept}
        """Where the module has the state that a backend keeps."""

    def perform(
        self,
        number: int,
        tensors: Sequence[Tensor],
        carried: Sequence[Tensor],
        target: Callable[..., Any] | None = None,
    ) -> tuple[list[Any], list[Any]]:
        """Make a call. Gives the leaves of its result, and the values of its `stored`."""
        call = self._calls[number]
        call.mode.set_training(self.modules)
        with self._scene(number, carried), call.arguments.bound(tensors) as (args, kwargs):
            with call.mode.context.entered() if call.mode.context else contextlib.nullcontext():
                result = (target or target_of(self.modules, call.method))(*args, **kwargs)
            if call.plain_result:  # Which Dynamo can follow too.
                leaves = trees.flatten(result)[0]
            else:
                leaves = list(Contents([("result", result)], self._variables.opens).leaves.values())
            return leaves, self._stored(call, [*args, *kwargs.values()]) if call.stored else []

    def repeat(
        self,
        calls: Sequence[Call],
        around: Callable[[int], contextlib.AbstractContextManager[Any]],
    ) -> list[Observation]:
        """Make all calls in eager, each with its recorded arguments and inside `around(number)`.

        The weights are left out of what is observed.
        """
        observations: list[Observation] = []
        archive = Archive()
        for number, call in enumerate(calls):
            sources = call.arguments.fresh()
            carried = call.carried_in(observations[-1].state if observations else {})
            self._set_up_step(call)
            torch.set_rng_state(call.generator)
            masks = Masks(call.masks) if call.masks else contextlib.nullcontext()
            tensors = call.arguments.spread(sources)
            with uncompiled(), masks, ControlFlow(), around(number):
                leaves, stored = self.perform(number, tensors, carried)
            names = [call.source_name(source.name) for source in call.arguments.sources]
            parts = {
                "output": dict(zip(call.after.output, leaves, strict=True)),
                "input": dict(zip(names, sources, strict=True)),
                "state": {
                    n: slot.get() for n, slot in self.slots.items() if n not in self._weights
                },
            }
            parts["state"] |= training_state(self.module) | call.carried_out(carried)
            for (what, name), value in zip(call.stored, stored, strict=True):
                parts[what][name] = value
            observations.append(Observation(*map(archive.copies, parts.values())))
            page_out()
        return observations

    @contextlib.contextmanager
    def _scene(self, number: int, carried: Sequence[Tensor]) -> Iterator[None]:
        """The variables as the call found them. Afterwards they are as they are now."""
        if not self._scenes[number]:
            yield
            return
        pairs = zip(self._calls[number].carried, carried, strict=True)
        values = {name: tensor for each, tensor in pairs for name in each.names}
        with contextlib.ExitStack() as stack:
            for variable, held in self._scenes[number]:
                if variable.set:
                    stack.callback(variable.set, variable.get())
                if held:
                    (value,) = stack.enter_context(held.filled(values))
                    if variable.set:
                        variable.set(value)
            yield

    def _stored(self, call: Call, roots: Sequence[Any]) -> list[Any]:
        named = zip(call.arguments.names, roots, strict=True)
        left = Contents(named, self._variables.opens)
        found: Mapping[str, Mapping[str, Any]] = {
            "input": left.values(),
            "state": self._variables.look([*left.leaves.values(), *left.opened.values()]).values(),
        }
        for what, name in call.stored:
            if name not in found[what]:
                raise InvalidCase(f"a call stores nothing in `{name}` when it is made again")
        return [found[what][name] for what, name in call.stored]

    def _set_up_step(self, call: Call) -> None:
        if isinstance(self.module, TrainingStep):
            groups = self.module.loop.groups
            for group, settings in zip(groups, call.mode.groups, strict=True):
                group.update(snapshots(settings))
            parameters = self.module.model.parameters()
            for parameter, trained in zip(parameters, call.mode.trained, strict=True):
                parameter.requires_grad_(trained)


def free_instances(trace: Trace) -> None:
    """A module is a cycle of references, so a large one would stay long after its last use."""
    if trace.weights:
        gc.collect()


def _outline(call: Call) -> tuple[str, Sequence[Place], list[Sequence[str]]]:
    return call.method, call.stored, [carried.names for carried in call.carried]
