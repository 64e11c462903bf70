"""Running a sketch on eager PyTorch step by step, to see its intermediate values."""

import functools
import types
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from e2e.judge.closeness import relative_tolerance
from e2e.reference.values import storage_of
from e2e.sketch import syntax
from e2e.sketch.records import Call, Data, Facts, Method, Sketch
from e2e.sketch.worker.tensors import dtype_name, to_data, to_tensor
from e2e.torch_internals import eager


class Scope:
    """The variables of one call."""

    def __init__(self, state: types.SimpleNamespace, arguments: Mapping[str, Data]) -> None:
        self._names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "self": state}
        self._names["aten"] = torch.ops.aten
        self._names |= {name: to_tensor(data) for name, data in arguments.items()}

    def __getitem__(self, expression: str) -> Any:
        return eval(_compiled(expression, "eval"), self._names)

    def bind(self, name: str, data: Data) -> None:
        self._names[name] = to_tensor(data)

    def run(self, code: str) -> None:
        exec(_compiled(code, "exec"), self._names)


def new_state(values: Mapping[str, Data]) -> types.SimpleNamespace:
    tensors = {name.removeprefix(syntax.STATE): to_tensor(data) for name, data in values.items()}
    return types.SimpleNamespace(**tensors)


def scopes(sketch: Sketch) -> Iterator[tuple[Call, Method, Scope]]:
    """Each call, ready to run. The caller runs its steps before asking for the next."""
    state = new_state({name: held.data for name, held in sketch.state.items()})
    for call in sketch.calls:
        yield call, sketch.methods[call.method], Scope(state, call.arguments)


def facts(sketch: Sketch) -> dict[str, Facts] | None:
    """For each method, what its last call shows; None if eager refuses the sketch."""
    try:
        return {
            call.method: _facts(sketch, method, scope) for call, method, scope in scopes(sketch)
        }
    except Exception:
        return None


def values(sketch: Sketch, wanted: Mapping[str, Mapping[str, int]]) -> list[dict[str, Data]] | None:
    """For each call, the value that each wanted name of its method has before the given step.

    None if one of them is no plain tensor.
    """
    found: list[dict[str, Data]] = []
    try:
        for call, method, scope in scopes(sketch):
            own = wanted.get(call.method, {})
            found.append({})
            for index, code in enumerate([*(step.code for step in method.steps), "pass"]):
                found[-1] |= {name: to_data(scope[name]) for name in own if own[name] == index}
                scope.run(code)
    except Exception:
        return None
    return found


def _facts(sketch: Sketch, method: Method, scope: Scope) -> Facts:
    tensors: dict[str, Tensor] = {}  # Kept alive, so that no address is used twice.
    owners: dict[str, str] = {}
    first: dict[int | str, str] = {}

    def meet(*names: str) -> None:
        for name in names:
            if name not in tensors and isinstance(value := scope[name], Tensor):
                tensors[name] = value
                owners[name] = first.setdefault(storage_of(value) or name, name)

    meet(*sketch.state, *method.parameters)
    writes = []
    for step in method.steps:
        operands = {name: scope[name] for name in step.reads if name in tensors}
        counts = {name: eager.write_count(value) for name, value in operands.items()}
        scope.run(step.code)
        meet(*step.binds)
        written = [
            name for name, value in operands.items() if eager.write_count(value) != counts[name]
        ]
        writes.append(frozenset(owners[name] for name in written))
    kinds = {name: (dtype_name(t.dtype), tuple(t.shape)) for name, t in tensors.items()}
    rtols = {
        name: relative_tolerance(tensor.dtype)
        for name, tensor in tensors.items()
        if tensor.is_floating_point() or tensor.is_complex()
    }
    return Facts(kinds, owners, writes, rtols)


@functools.lru_cache(maxsize=2**14)
def _compiled(code: str, mode: str) -> types.CodeType:
    compiled: types.CodeType = compile(code, "<sketch>", mode)
    return compiled
