"""The harness of `repro.py`. The script gets this very code, with a backend's own after it.

`Program` and `compile_stateless` stand in for the public ones. They can be short because
a reduced program is plain: its state is attributes of one module, and its calls take tensors.
"""

import faulthandler
import tempfile
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from e2e.backend.stateless import StateKeeper, updated_by_results
from e2e.judge.closeness import differing, differing_change


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else () if results is None else (results,)


class Method:
    """An entry of the program: one method to compile."""

    def __init__(self, model: nn.Module, name: str, examples: Any, dynamic: Any) -> None:
        self.name, self.examples = name, tuple(examples)
        self.function = lambda *args: as_tuple(getattr(model, name)(*args))
        auto = [dict.fromkeys(dims, torch.export.Dim.AUTO) if dims else None for dims in dynamic]
        self.dynamic_shapes = tuple(auto)


class Program:
    """What the backend is asked to compile."""

    def __init__(self, model: nn.Module, calls: Sequence[Any], case: Any) -> None:
        self.module, self.written, self.case = model, case.written, case
        self.calls, examples = len(calls), dict(reversed(calls))
        self.entries = [Method(model, n, examples[n], dims) for n, dims in case.dynamic.items()]
        self.weights, self.onnx = frozenset[str](), None
        self.scratch = tempfile.TemporaryDirectory()
        if self.use_workaround("attribute-as-buffer"):
            for name in [name for name in case.written if name in vars(model)]:
                model.register_buffer(name, vars(model).pop(name), persistent=False)

    def state(self) -> dict[str, Tensor]:
        return {name: getattr(self.module, name) for name in self.case.state}

    def use_workaround(self, name: str) -> bool:
        return name in self.case.workarounds

    def artifact(self, name: str) -> Path:
        return Path(self.scratch.name, name)

    def cached(
        self, stage: str, make: Callable[[], Any], key: object = (), maker: Any = None
    ) -> Any:
        return make()

    def enter(self, stage: str) -> None:
        pass


class Pure(nn.Module):
    """One method, with the state as leading arguments and what it rebinds as leading results."""

    def __init__(self, method: Any, names: Sequence[str], rebound: Sequence[str]) -> None:
        super().__init__()
        self.method, self.names, self.rebound = method, names, rebound

    def forward(self, *tensors: Tensor) -> tuple[Any, ...]:
        state = types.SimpleNamespace(**dict(zip(self.names, tensors, strict=False)))
        results = as_tuple(self.method(state, *tensors[len(self.names) :]))
        return *(getattr(state, name) for name in self.rebound), *results


def compile_stateless(program: Program, compile_graph: Any, decompositions: Any = None) -> Any:
    state, compiled = program.state(), {}
    for entry in program.entries:
        rebound = program.case.rebound[entry.name]
        pure = Pure(getattr(type(program.module), entry.name), list(state), rebound)
        args = (*(tensor.detach().clone() for tensor in state.values()), *entry.examples)
        shapes = (None,) * len(state) + entry.dynamic_shapes
        dynamic = (shapes,) if any(shapes) else None
        exported = torch.export.export(pure, args, dynamic_shapes=dynamic, strict=False)
        exported = exported.run_decompositions(decompositions)
        targets = updated_by_results(exported)
        compiled[entry] = compile_graph(entry.name, exported), targets, rebound
    return StateKeeper(compiled, [[name] for name in state], state)


def observed(results: Any, args: Any, state: Mapping[str, Any]) -> dict[tuple[str, Any], Any]:
    values = {"result": enumerate(results), "argument": enumerate(args), "state": state.items()}
    return {
        (what, name): value.detach().clone() if isinstance(value, Tensor) else value
        for what, named in values.items()
        for name, value in named
    }


def is_wrong(expected: Any, actual: Any, element: Any, before: Any, tolerance: Any) -> bool:
    """`before` has both values before the call, if it is their change that is to be compared."""
    if not (isinstance(expected, Tensor) and isinstance(actual, Tensor)):
        return bool(actual is None or expected != actual)
    if expected.shape != actual.shape or expected.dtype != actual.dtype:
        return True
    if before:
        wrong = differing_change((before[0], expected), (before[1], actual), *tolerance)
    else:
        wrong = differing(expected, actual, *tolerance)
    return element is not None and bool(wrong[element].any())


def main(backend: Any, model: type[nn.Module], calls: Callable[[], Any], case: Any) -> int:
    faulthandler.dump_traceback_later(case.timeout_seconds, exit=True)
    torch.set_num_threads(1)
    torch.set_printoptions(precision=7, threshold=200)
    eager, program = model(), Program(model(), calls(), case)
    entries = {entry.name: entry for entry in program.entries}
    expected = actual = observed((), (), program.state())
    compiled, status = backend.compile(program), 0
    for number, ((method, args), (_, copies)) in enumerate(zip(calls(), calls(), strict=True), 1):
        earlier = expected, actual
        results = as_tuple(getattr(eager, method)(*args))
        expected = observed(results, args, {name: getattr(eager, name) for name in case.state})
        results, after = compiled.call(entries[method], copies)
        actual = observed(results, after, compiled.state())
        for place, element, change in case.wrong.get(number, ()):
            before = change and [each[place] for each in earlier]
            if is_wrong(expected[place], actual.get(place), element, before, case.tolerance):
                status = 1
                print(f"WRONG {place[0]} {place[1]} after call {number}")
                print(f"expected (eager):\n{expected[place]!r}")
                print(f"actual (compiled):\n{actual.get(place)!r}", flush=True)
    if not status:
        print("The failure is gone.")
    return status
