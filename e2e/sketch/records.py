"""A program as straight-line PyTorch with its data: what the reducer edits and the fuzzer makes.

Views and in-place writes stay as they were written. Each variable is bound once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from numpy.typing import NDArray

from e2e.sketch import syntax

StateKind = Literal["buffer", "parameter", "attribute"]


@dataclass(frozen=True, eq=False)
class Data:
    """A tensor's value. Floats that NumPy lacks are held as float32."""

    dtype: str
    array: NDArray[Any]
    strides: tuple[int, ...] | None = None
    """None for a contiguous tensor."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape


@dataclass(frozen=True)
class Origin:
    """The line of the user's source that an operation comes from."""

    file: str
    line: int
    text: str
    role: str = ""
    """How it comes from there, if not as a plain call: `the backward pass of`."""

    def __str__(self) -> str:
        return f"{self.role} {self.file}:{self.line}: {self.text}".strip()


@dataclass(frozen=True)
class Step:
    """One operation, as one statement: `y = x.clone()`, `y[1:2] = v`, `self.count = y`."""

    code: str
    operator: str
    origin: Origin | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        return syntax.reads(self.code)

    @property
    def binds(self) -> tuple[str, ...]:
        return syntax.binds(self.code)


@dataclass(frozen=True)
class Method:
    parameters: Sequence[str]
    steps: Sequence[Step]
    results: Sequence[str]
    """Variables, state, or constants."""
    dynamic: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The dynamic dimensions of parameters, and of variables in case they become parameters."""

    def reads(self) -> list[str]:
        codes = [*(step.code for step in self.steps), *self.results]
        return list(dict.fromkeys(name for code in codes for name in syntax.reads(code)))

    def binds(self) -> list[str]:
        return [name for step in self.steps for name in step.binds]

    def renamed(self, names: Mapping[str, str]) -> "Method":
        return Method(
            [names.get(name, name) for name in self.parameters],
            [replace(step, code=syntax.renamed(step.code, names)) for step in self.steps],
            [syntax.renamed(result, names) for result in self.results],
            {names.get(name, name): dims for name, dims in self.dynamic.items()},
        )


@dataclass(frozen=True)
class Call:
    method: str
    arguments: Mapping[str, Data]


@dataclass(frozen=True)
class InitialState:
    """A piece of state, as it is before the first call."""

    kind: StateKind
    data: Data


@dataclass(frozen=True)
class Sketch:
    methods: Mapping[str, Method]
    calls: Sequence[Call]
    state: Mapping[str, InitialState] = field(default_factory=dict)
    """By `self.NAME`."""
    without: Sequence[str] = ()
    tolerance: tuple[float, float] | None = None
    """The case's own `rtol` and `atol`."""

    @property
    def steps(self) -> list[Step]:
        return [step for method in self.methods.values() for step in method.steps]

    @property
    def operations(self) -> int:
        return len(self.steps)

    @property
    def elements(self) -> int:
        return sum(data.array.size for _, data in self.inputs())

    def inputs(self) -> Iterator[tuple[str, Data]]:
        """The state, and each call's arguments."""
        yield from ((name, held.data) for name, held in self.state.items())
        for call in self.calls:
            yield from call.arguments.items()

    def written(self, facts: Mapping[str, "Facts"]) -> set[str]:
        """The names that some step writes to or binds."""
        written = {name for each in facts.values() for names in each.writes for name in names}
        return written | {name for step in self.steps for name in step.binds}

    def with_inputs(self, change: Callable[[str, Data], Data]) -> "Sketch":
        state = {name: InitialState(h.kind, change(name, h.data)) for name, h in self.state.items()}
        calls = [
            Call(call.method, {name: change(name, data) for name, data in call.arguments.items()})
            for call in self.calls
        ]
        return replace(self, calls=calls, state=state)

    def starting_from(self, values: Mapping[str, Data]) -> "Sketch":
        """With these values for the state that they name."""
        state = {n: replace(old, data=values.get(n, old.data)) for n, old in self.state.items()}
        return replace(self, state=state)

    def with_method(self, name: str, method: Method) -> "Sketch":
        return replace(self, methods={**self.methods, name: method})

    def pruned(self) -> "Sketch":
        """Without the methods, parameters and state that nothing uses."""
        called = {call.method for call in self.calls}
        methods, used = {}, set()
        for name, method in self.methods.items():
            if name in called and (method.steps or method.results):
                own = {*method.reads(), *method.binds()}
                methods[name] = replace(
                    method, parameters=[p for p in method.parameters if p in own]
                )
                used |= own
        calls = [
            Call(call.method, {p: call.arguments[p] for p in methods[call.method].parameters})
            for call in self.calls
            if call.method in methods
        ]
        state = {name: held for name, held in self.state.items() if name in used}
        return replace(self, methods=methods, calls=calls, state=state)


@dataclass(frozen=True)
class Facts:
    """What running a method on eager PyTorch shows."""

    types: Mapping[str, tuple[str, tuple[int, ...]]]
    """The dtype and shape of each tensor."""
    owners: Mapping[str, str]
    """For each tensor, the first that has the same memory."""
    writes: Sequence[frozenset[str]]
    """For each step, the owners of the memory that it writes to."""
    rtols: Mapping[str, float]
    """For each tensor of floats, the relative tolerance of the judge's first test."""
