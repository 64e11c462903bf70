"""Running a case on eager PyTorch, which gives the trace that a backend must reproduce."""

import contextlib
import functools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from e2e.authoring.case import Case
from e2e.authoring.utils import TestUtils
from e2e.authoring.workarounds import Workaround
from e2e.errors import InvalidCase
from e2e.reference.arguments import Arguments, capture
from e2e.reference.digest import Operations
from e2e.reference.dropout import Masks
from e2e.reference.mode import Mode
from e2e.reference.state import read_state
from e2e.reference.values import (
    Number,
    Observation,
    identical,
    named_results,
    snapshot,
    snapshots,
    storage_of,
    widened,
)
from e2e.torch_internals import eager, trees

_CONSTANTS = (type(None), str, bytes, torch.dtype, torch.device, torch.layout)


@dataclass(frozen=True)
class Call:
    method: str
    mode: Mode
    arguments: Arguments
    masks: Sequence[Tensor]
    structure: trees.TreeSpec
    """Of the result."""
    before: Mapping[str, Any]
    """The state before the call."""
    after: Observation
    functions: frozenset[str]
    """The names of PyTorch's functions that the scenario's calls have used so far."""
    random: bool
    """Whether it drew random numbers that compiled code will not be given."""
    steady: Sequence[str] = ()
    """The results that nothing wrote to for the rest of the scenario."""


@dataclass(frozen=True)
class Trace:
    calls: Sequence[Call]
    written: frozenset[str]
    """The state that some call wrote or rebound."""
    digest: str
    """Of the weights, the arguments and all operations, for the cache."""


def seed(value: int = 0) -> None:
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)


def instantiate(case: Case) -> nn.Module:
    """A new module, the same each time."""
    seed()
    module = case.factory()
    if not isinstance(module, nn.Module):
        raise InvalidCase(f"the factory gave {type(module).__name__}, not a torch.nn.Module")
    return module


def resolve(module: nn.Module, method: str) -> Any:
    """The module or method at a dotted path. Calling a module itself runs its hooks too."""
    return functools.reduce(getattr, filter(None, method.split(".")), module)


def record(case: Case) -> Trace:
    """Run the scenario on eager PyTorch."""
    recorder = _Recorder(case, instantiate(case))
    seed()
    with eager.recording_views():
        case.scenario(_Handle(recorder, ""), TestUtils())
    return recorder.finish()


def record_in_float64(case: Case, trace: Trace) -> list[Observation] | None:
    """The same calls with every float widened, or None if the program cannot run that way."""
    if Workaround.DROPOUT_MASKS in case.without:
        return None  # It would draw other masks, and their effect would pass for rounding.
    module = instantiate(case)
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        for value in read_state(module).values():
            if isinstance(value, Tensor):
                value.data = widened(value.data)
        return [_repeat_widened(module, call) for call in trace.calls]
    except Exception:
        return None
    finally:
        torch.set_default_dtype(default)


def _repeat_widened(module: nn.Module, call: Call) -> Observation:
    arguments = call.arguments
    sources = [widened(t.detach()).requires_grad_(t.requires_grad) for t in arguments.fresh()]
    args, kwargs = arguments.bind(arguments.spread(sources))
    call.mode.set_training(module)
    with Masks([widened(mask) for mask in call.masks]) if call.masks else contextlib.nullcontext():
        result = resolve(module, call.method)(*args, **kwargs)
    return _observe(module, result, arguments, sources)


def _observe(
    module: nn.Module,
    result: Any,
    arguments: Arguments,
    sources: Sequence[Tensor],
    unwritten: bool = False,
) -> Observation:
    """Arguments that are `unwritten` need no second copy."""
    left = {
        source.name: source.value if unwritten else snapshot(live)
        for source, live in zip(arguments.sources, sources, strict=True)
    }
    return Observation(snapshots(named_results(result)), left, snapshots(read_state(module)))


class _Watch:
    """Tells which of some named values have been written since it was made."""

    def __init__(self, live: Mapping[str, Any], copies: Mapping[str, Any]) -> None:
        self.live = live
        self._copies = copies
        self._counts = {name: self._count(value) for name, value in live.items()}

    def written(self, now: Mapping[str, Any] | None = None) -> set[str]:
        now = self.live if now is None else now
        return (self.live.keys() ^ now.keys()) | {
            name
            for name in self.live.keys() & now.keys()
            if self._count(now[name]) != self._counts[name]
            or not identical(now[name], self._copies[name])
        }

    @staticmethod
    def _count(value: Any) -> tuple[int, int] | None:
        return (id(value), eager.write_count(value)) if isinstance(value, Tensor) else None


class _Recorder:
    def __init__(self, case: Case, module: nn.Module) -> None:
        self.module = module
        self._case = case
        self._calls: list[Call] = []
        self._results: list[_Watch] = []
        self._written: set[str] = set()
        self._state: Mapping[str, Any] = snapshots(read_state(module))
        self._operations = Operations()
        self._operations.add(read_state(module))

    def call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        state = _Watch(read_state(self.module), self._state)
        if outside := state.written():
            raise InvalidCase(f"the scenario changed `{min(outside)}` outside a call; use a method")
        target = resolve(self.module, method)
        function = target.forward if isinstance(target, nn.Module) else target
        take = functools.partial(capture, function, args, kwargs, self._case.dynamic)
        arguments, sources = take(share=False)
        watch = _Watch(
            {s.name: live for s, live in zip(arguments.sources, sources, strict=True)},
            {s.name: s.value for s in arguments.sources},
        )
        shared = take(share=True) if len(set(map(storage_of, sources))) < len(sources) else None
        mode, masks = Mode.of(self.module), Masks()

        own_masks = Workaround.DROPOUT_MASKS in self._case.without
        self._operations.add([method, args, kwargs])
        generator = torch.get_rng_state()
        with self._operations, contextlib.nullcontext() if own_masks else masks:
            result = target(*args, **kwargs)

        self._operations.add(result)
        written = watch.written()
        self._refuse_state_aliases(state, {name: watch.live[name] for name in written})
        # Sharing memory matters only to a call that writes to it.
        if shared and written:
            arguments, sources = shared
        after = _observe(self.module, result, arguments, sources, unwritten=not written)
        for name, leaf in after.output.items():
            if not isinstance(leaf, (Tensor, Number, *_CONSTANTS)):
                raise InvalidCase(f"cannot compare {name}, which is a {type(leaf).__name__}")
        self._written |= state.written(read_state(self.module))
        structure = trees.flatten(result)[1]
        random = not (masks.drawn or generator.equal(torch.get_rng_state()))
        seen = frozenset(self._operations.names), random
        self._calls.append(
            Call(method, mode, arguments, masks.drawn, structure, self._state, after, *seen)
        )
        self._results.append(_Watch(named_results(result), after.output))
        self._state = after.state
        return result

    def finish(self) -> Trace:
        if not self._calls:
            raise InvalidCase("the scenario never calls the module")
        calls = [
            replace(
                call,
                before=self._kept(call.before),
                after=replace(call.after, state=self._kept(call.after.state)),
                steady=sorted(results.live.keys() - results.written()),
            )
            for call, results in zip(self._calls, self._results, strict=True)
        ]
        return Trace(calls, frozenset(self._written), self._operations.digest())

    def _kept(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """A number that no call changes is a setting, not state."""
        return {k: v for k, v in state.items() if isinstance(v, Tensor) or k in self._written}

    @staticmethod
    def _refuse_state_aliases(state: _Watch, written: Mapping[str, Tensor]) -> None:
        owners = {storage_of(v): name for name, v in state.live.items() if isinstance(v, Tensor)}
        owners.pop(None, None)
        for name, tensor in written.items():
            if owner := owners.get(storage_of(tensor)):
                raise InvalidCase(
                    f"argument `{name}` is written, and shares memory with `{owner}`, "
                    "which compiled code keeps to itself; pass a clone"
                )


class _Handle:
    """What a scenario gets in place of the module: calls through it are recorded."""

    _recorder: _Recorder
    _path: str

    def __init__(self, recorder: _Recorder, path: str) -> None:
        vars(self).update(_recorder=recorder, _path=path)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._recorder.call(self._path, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "forward":
            return self
        path = f"{self._path}.{name}".lstrip(".")
        value = resolve(self._recorder.module, path)
        if name in ("train", "eval"):
            return functools.partial(self._switch, value)
        # nn.Module's own methods, such as `parameters`, are the scenario's business.
        if callable(value) and not hasattr(nn.Module, name):
            return _Handle(self._recorder, path)
        return value

    def __getitem__(self, key: int | str) -> Any:
        container = resolve(self._recorder.module, self._path)
        return getattr(self, key if isinstance(key, str) else str(key % len(container)))

    def __setattr__(self, name: str, value: Any) -> None:
        raise InvalidCase(f"the scenario set `{name}` outside a call; use a method")

    def _switch(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> "_Handle":
        method(*args, **kwargs)
        return self
