"""Running a case on eager PyTorch, and accounting for every tensor that its calls touch."""

import contextlib
import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp.grad_scaler import GradScaler
from torch.optim.optimizer import register_optimizer_step_pre_hook

from e2e.authoring.case import Case
from e2e.authoring.training import TrainingStep
from e2e.authoring.utils import TestUtils
from e2e.authoring.workarounds import Workaround
from e2e.errors import InvalidCase
from e2e.reference import stray_tensors
from e2e.reference.archive import Archive, page_out
from e2e.reference.arguments import Given
from e2e.reference.calls import Call, Trace
from e2e.reference.contents import CALLABLES, Contents
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.reference.digest import Operations
from e2e.reference.dropout import Masks
from e2e.reference.factory import host_generators, instantiate, seed, variables_of
from e2e.reference.history import History, changed_array, new_array
from e2e.reference.interception import Interception
from e2e.reference.mode import Mode
from e2e.reference.provenance import Provenance
from e2e.reference.snapshots import Copies, Rewind, Snapshot, same
from e2e.reference.state import training_state
from e2e.reference.used import used_by
from e2e.reference.values import Observation, identical, storage_of
from e2e.reference.variables import Variable
from e2e.torch_internals import eager, trees

_CAREFUL_CALLS = 4
_TRAINS = (
    "a call runs backward() and an optimizer, which export cannot follow; use "
    "`training_case(model_factory, optimizers=lambda model: [...], step=f)`, where "
    "`f(model, optimizers, *batch)` is the step"
)
_SCALES = (
    "a call uses a GradScaler, which decides in Python whether to take a step; in the `step` of a "
    "`training_case`, multiply the loss by a constant, and divide the gradients by it"
)
_NOTHING = "there is no output, argument or state to compare: no call returns or writes anything"


def record(case: Case, digest: bool = True) -> Trace:
    """Run the scenario on eager PyTorch. What it changes outside the module is put back.

    Only a cache needs the `digest`.
    """
    start = functools.partial(Recorder, case, dry_run=False, digest=digest)
    try:
        try:
            trace = (recorder := start()).run(keep_memos=True, hurry=True)
        except _MissedWrite:
            trace = (recorder := start()).run(keep_memos=True)
    except _MadeParameters:
        return start(dry_run=True).run()
    # A second run finds the memos, which are constants.
    return start().run() if recorder.memos else trace


def target_of(modules: Mapping[str, nn.Module], method: str) -> Any:
    """What a call's dotted path names. Calling a module itself runs its hooks too."""
    if method in modules:
        return modules[method]
    path, _, name = method.rpartition(".")
    if isinstance(inspect.getattr_static(type(modules[path]), name, None), property):
        return _Property(modules[path], name)
    return getattr(modules[path], name)


@dataclass(frozen=True)
class _Property:
    module: nn.Module
    name: str

    def __call__(self) -> Any:
        return getattr(self.module, self.name)


class _MissedWrite(Exception):
    pass


class _MadeParameters(BaseException):
    """No exception that a scenario could catch by mistake."""


class _Watch:
    """Tells which of some named tensors have been written since it was made."""

    def __init__(self, live: Mapping[str, Any], copies: Mapping[str, Any]) -> None:
        self.live = {name: value for name, value in live.items() if isinstance(value, Tensor)}
        self._copies = copies
        self._counts = {name: eager.write_count(value) for name, value in self.live.items()}

    def written(self) -> set[str]:
        return {
            name
            for name, tensor in self.live.items()
            if eager.write_count(tensor) != self._counts[name]
            or not identical(tensor, self._copies[name])
        }


class Recorder:
    """One run of a scenario, on a module of its own."""

    history: History

    def __init__(self, case: Case, dry_run: bool, digest: bool) -> None:
        self.module = instantiate(case, dry_run)
        self.variables = variables_of(case, self.module)
        self.memos: Sequence[Variable] = ()
        self._case, self._dry_run = case, dry_run
        self._archive = Archive()
        self._provenance, self._copies, self._rewind = (
            Provenance(),
            Copies(self._archive.copy),
            Rewind(),
        )
        self._operations = Operations(self._provenance.saw_function, digest)
        self._calls: list[Call] = []
        self._snapshots: list[tuple[Snapshot, Snapshot]] = []
        self._results: list[_Watch] = []
        self._depending: set[str] = set()
        self._hurry = self._called = self._passes_code = self._draws_on_host = False
        self._start = self._snapshot()
        state = [held.values() for v, held in self._start.scene.held.items() if v.is_state]
        self._operations.add([state, training_state(self.module)])

    def run(
        self, *, keep_memos: bool = False, rewind_module: bool = False, hurry: bool = False
    ) -> Trace:
        """With `hurry`, a long scenario's large tensors are compared whole only at its end."""
        self._hurry = hurry
        held = self._start.scene.held
        objects = [each for v in held if v.is_state for each in held[v].opened.values()]
        self._interception = Interception(
            self.variables.modules, objects, self._call, self._case.definition
        )
        if rewind_module:
            self._rewind.note_module(self.module)
        seed()
        try:
            with eager.recording_views(), uncompiled(), self._interception.installed():
                self._case.scenario(self.module, TestUtils())
            if self._copies.missed_a_write():
                raise _MissedWrite
            self.history = History(self._start, self._snapshots)
            self.history.check()
            self.memos = self.history.memos(self._depending) if keep_memos else ()
            return self._finish()
        finally:
            self._rewind.note(Snapshot(self.variables.look(), {}, {}))
            ours = set(map(id, self.variables.modules.values()))
            self._rewind.run(
                variable
                for variable in self._rewind.variables()
                if variable not in self.memos and (rewind_module or id(variable.holder) not in ours)
            )

    def _call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        provenance, modules = self._provenance, self.variables.modules
        target = target_of(modules, method)
        function = target.forward if isinstance(target, nn.Module) else target
        given = Given(function, args, kwargs, self.variables.opens)
        passed = [*given.contents.leaves.values(), *given.contents.opened.values()]
        _refuse_wrappers(given.contents.leaves)
        before = self._snapshot(passed)
        arguments, sources = given.capture(self._case.dynamic, share=False)
        watch = _Watch(
            {s.name: live for s, live in zip(arguments.sources, sources, strict=True)},
            {s.name: s.value for s in arguments.sources},
        )
        overlapping = len(set(map(storage_of, sources))) < len(sources)
        shared = given.capture(self._case.dynamic, share=True) if overlapping else None
        mode, generator, on_host = Mode.of(modules), torch.get_rng_state(), host_generators()
        masks = Masks(drawing=provenance.sharing_draws)

        self._operations.add([method, given.contents.leaves])
        provenance.begin(sources, [*_tensors(before.live), *_settings(self.module)])
        own_masks = Workaround.DROPOUT_MASKS in self._case.without
        with (
            self._refusing_gradients({**before.live, **watch.live}),
            self._noticing_parameters(),
            self._refusing_steps(),
            self._operations,
            contextlib.nullcontext() if own_masks else masks,
            ControlFlow(),
            provenance,
        ):
            returned = target(*args, **kwargs)

        self._called |= not isinstance(target, _Property)
        self._draws_on_host |= host_generators() != on_host
        result, left = Contents([("result", returned)], self.variables.opens), given.now()
        _refuse_wrappers(result.leaves)
        after = self._snapshot([*passed, *left.leaves.values(), *left.opened.values()])
        old, changes = given.contents.values(), before.changes(after)
        stored = {k: v for k, v in left.values().items() if not same(old.get(k), v)}
        self._refuse_arrays(given.contents, left, before, after)
        if not (provenance.count or changes or stored) and (
            isinstance(target, _Property) or not result.paths
        ):
            return returned  # It only found something, such as a layer, or changed a setting.

        self._operations.add(result.leaves)
        written = watch.written()
        _refuse_state_aliases(before.live, {name: watch.live[name] for name in written})
        _refuse_results(result)
        named = [result.leaves, old, stored, before.live, after.live]
        self._refuse_unaccounted(named, masks.drawn, returned)
        self._depending |= {name for name in changes if provenance.depends(after.live[name])}
        self._passes_code |= any(isinstance(each, (*CALLABLES, nn.Module)) for each in passed)
        # Sharing memory matters only to a call that writes to it.
        if shared and written:
            arguments, sources = shared
            written = {
                arguments.sources[u.source].name for u in arguments.uses if u.name in written
            }

        functions, nothing = frozenset(self._operations.names), Observation({}, {}, {})
        kept = result if self._case.check else None
        call = Call(method, mode, arguments, masks.drawn, kept, {}, nothing, functions, generator)
        plain = list(map(id, trees.flatten(returned)[0])) == list(map(id, result.leaves.values()))
        call = replace(call, stored=[("input", name) for name in stored], plain_result=plain)
        call = replace(call, decodes=self._interception.decoding)
        inputs, copies = dict(stored), self._archive.copies(stored)
        for source, live in zip(arguments.sources, sources, strict=True):
            inputs[name := call.source_name(source.name)] = live
            copies[name] = self._archive.copy(live) if written else source.value
        places = Observation(result.leaves, inputs, after.live).places()
        random = {
            place: mask
            for place, value in places.items()
            if (isinstance(value, Tensor) or place[1] in {*result.paths, *stored, *changes})
            and (mask := provenance.random_elements(value)) is not None
        }
        observed = Observation(self._archive.copies(result.leaves), copies, {})
        touched = frozenset(("input", n) for n in (*map(call.source_name, written), *stored))
        self._calls.append(replace(call, after=observed, random=random, written=touched))
        self._snapshots.append((before, after))
        self._copies.hurried = self._hurry and len(self._calls) > _CAREFUL_CALLS
        self._results.append(_Watch(result.leaves, observed.output))
        page_out()
        return returned

    def _finish(self) -> Trace:
        if not (self._calls or self._called):
            raise InvalidCase("the scenario never calls the module")
        history, calls = self.history, []
        for number, (call, results) in enumerate(zip(self._calls, self._results, strict=True)):
            before, after = self._snapshots[number]
            stored = history.stored(number)
            state = history.state(after) | {name: after.copies[name] for name in stored}
            calls.append(
                replace(
                    call,
                    before=history.state(before),
                    after=replace(call.after, state=state),
                    random={
                        p: m for p, m in call.random.items() if p[0] != "state" or p[1] in state
                    },
                    stored=[*call.stored, *(("state", name) for name in stored)],
                    written=call.written | {("state", name) for name in history.changes(number)},
                    carried=history.carried(number),
                    scene=history.scene(number),
                    steady=sorted(results.live.keys() - results.written()),
                )
            )
            page_out()
        if not any(call.written or call.returns for call in calls):
            raise InvalidCase(_NOTHING)
        return Trace(
            calls,
            history.kept,
            history.written,
            history.weights,
            self._operations.digest(),
            frozenset(self._provenance.operators),
            self._provenance.allocates,
            frozenset(self._provenance.halves),
            self._dry_run,
            needs_rehearsal=bool(history.varying) or self._passes_code,
            draws_on_host=self._draws_on_host,
            runs_backward=self._runs_backward(),
            used=used_by(self._case, self.module),
        )

    def _snapshot(self, passed: Iterable[Any] = ()) -> Snapshot:
        scene = self.variables.look(passed)
        live = scene.values() | training_state(self.module)
        _refuse_wrappers(live)
        snapshot = Snapshot(scene, live, self._copies.of(live))
        self._rewind.note(snapshot)
        return snapshot

    @contextlib.contextmanager
    def _noticing_parameters(self) -> Iterator[None]:
        count = len(list(self.module.parameters()))
        yield
        if not self._dry_run and len(list(self.module.parameters())) > count:
            raise _MadeParameters

    def _runs_backward(self) -> bool:
        return "backward" in self._operations.names and not isinstance(self.module, TrainingStep)

    @contextlib.contextmanager
    def _refusing_steps(self) -> Iterator[None]:
        def refuse(*_: Any) -> None:
            if self._runs_backward():
                raise InvalidCase(_TRAINS)

        def unscaled(scaler: GradScaler, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
            if scaler.is_enabled():
                raise InvalidCase(_SCALES)
            return optimizer.step(*args, **kwargs)

        with (
            register_optimizer_step_pre_hook(refuse),
            mock.patch.object(GradScaler, "step", unscaled),
        ):
            yield

    @contextlib.contextmanager
    def _refusing_gradients(self, values: Mapping[str, Any]) -> Iterator[None]:
        leaves = {
            name: value
            for name, value in values.items()
            if isinstance(value, Tensor) and value.is_leaf and value.requires_grad
        }
        if isinstance(self.module, TrainingStep):
            trained = set(map(id, self.module.parameters()))
            leaves = {name: value for name, value in leaves.items() if id(value) not in trained}
        copies = Copies()
        before = copies.of({name: leaf.grad for name, leaf in leaves.items()})
        yield
        for name, gradient in copies.of({n: leaf.grad for n, leaf in leaves.items()}).items():
            if gradient is not None and gradient is not before[name]:
                raise InvalidCase(
                    f"a call leaves a gradient in `{name}.grad`, which is not compiled; "
                    "use `training_case`, or return the gradient"
                )

    def _refuse_arrays(
        self, given: Contents, left: Contents, before: Snapshot, after: Snapshot
    ) -> None:
        """NumPy values in the arguments, and new ones that may come from a tensor's values."""
        name = changed_array(given, left)
        if self._provenance.depends(None):
            name = name or new_array(given.leaves, left.leaves)
            for variable, new in after.scene.held.items():
                old = before.scene.of(variable)
                name = name or new_array(old.leaves if old else {}, new.leaves)
        if name:
            raise InvalidCase(
                f"a call changes the NumPy value `{name}`, which compiled code cannot; "
                "make it a tensor"
            )

    def _refuse_unaccounted(
        self, named: Sequence[Mapping[str, Any]], masks: Sequence[Tensor], result: Any
    ) -> None:
        roots = {"module": self.module, "result": [result]}
        if isinstance(self.module, TrainingStep):
            state = Contents([("", list(self.module.loop.state.values()))])
            named = [*named, state.leaves]
            # The way is in a signature, which must not follow the names of the loop's attributes.
            roots["module.loop.optimizer"] = self.module.loop.optimizers
        suspects = self._provenance.unaccounted(
            [*masks, *(t for each in named for t in _tensors(each))]
        )
        if suspects and (found := stray_tensors.find(suspects, roots)):
            raise InvalidCase(
                f"a call {suspects[found[0]]} `{found[1]}`, where it cannot be compared; "
                "keep it in an attribute of the module, or pass it as an argument"
            )


def _tensors(values: Mapping[str, Any]) -> list[Tensor]:
    return [value for value in values.values() if isinstance(value, Tensor)]


def _settings(module: nn.Module) -> list[Tensor]:
    """A learning rate may be a tensor, to which its schedule writes. `Mode` has its values."""
    groups = module.loop.groups if isinstance(module, TrainingStep) else []
    return [tensor for group in groups for tensor in _tensors(group)]


def _refuse_wrappers(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if type(value) not in (Tensor, nn.Parameter) and eager.is_wrapper(value):
            raise InvalidCase(
                f"`{name}` is a {type(value).__name__}, and such a subclass of tensor can only be "
                "a parameter or a buffer; pass, return or keep the plain tensors in it"
            )


def _refuse_results(result: Contents) -> None:
    for name, leaf in result.leaves.items():
        if name not in result.paths and isinstance(leaf, np.ndarray | np.generic | Iterator):
            raise InvalidCase(
                f"cannot compare {name}, which is a {type(leaf).__name__}; "
                "return tensors, in any container or object"
            )


def _refuse_state_aliases(state: Mapping[str, Any], written: Mapping[str, Tensor]) -> None:
    owners = {storage_of(v): name for name, v in state.items() if isinstance(v, Tensor)}
    owners.pop(None, None)
    for name, tensor in written.items():
        if owner := owners.get(storage_of(tensor)):
            raise InvalidCase(
                f"argument `{name}` is written, and shares memory with `{owner}`, "
                "which compiled code keeps to itself; pass a clone"
            )
