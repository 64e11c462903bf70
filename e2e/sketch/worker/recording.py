"""Writing down the operations that a function performs, as the steps of a method."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.reference.values import storage_of
from e2e.sketch import literals, syntax
from e2e.sketch.records import Data, Method, Origin, Step
from e2e.sketch.worker.spelling import Speller, operator_name
from e2e.sketch.worker.tensors import Unprintable, to_data

_IN_PLACE = re.compile(r"[^_.]_(\.\w+)?$|__set(item)?__$|\.__i(?!n[tvd]|ter)\w+__$")
# They give no tensor, but export has to follow them and may refuse to.
READS_VALUES = re.compile(r"\.(item|tolist|equal|__bool__|__int__|__float__|_local_scalar_dense)\b")
_AUTOGRAD = re.compile(r"\.backward$|\bgrad$")


def writes_first(operator: str, kwargs: Mapping[str, Any]) -> bool:
    """Whether a call writes to its first argument."""
    return bool(_IN_PLACE.search(operator) or kwargs.get("inplace"))


class Recording:
    """One call. Tensors may be the fake ones of an export, whose sizes are then symbolic."""

    def __init__(
        self,
        arguments: Mapping[str, Tensor],
        state: Mapping[str, Tensor],
        origin: Callable[[], Origin | None],
    ) -> None:
        self.constants: dict[str, Data] = {}
        """Large tensors that came from nowhere; they become further parameters."""
        self._parameters = list(arguments)
        self._state = dict(state)
        self._origin = origin
        self._speller = Speller(self._variable)
        self._steps: list[Step] = []
        self._taken = {name.removeprefix(syntax.STATE) for name in (*arguments, *state)}
        self._known: dict[int, tuple[Tensor, str]] = {}
        self._sizes: dict[str, str] = {}
        self._dynamic: dict[str, Sequence[int]] = {}
        for name, tensor in {**state, **arguments}.items():
            self._meet(tensor, name)

    def handle(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        operator = operator_name(function)
        if _AUTOGRAD.search(operator):
            raise Unprintable("a backward pass")
        result = function(*args, **kwargs)
        parts = list(result) if isinstance(result, list | tuple) else [result]
        in_place = writes_first(operator, kwargs) or kwargs.get("out") is not None
        tensors = any(isinstance(part, Tensor) for part in parts)
        if not (tensors or in_place or READS_VALUES.search(operator)):
            return result
        code = self._speller.call(function, args, kwargs)
        if isinstance(result, torch.SymInt | torch.SymFloat):
            code = f"{self._sizes.setdefault(str(result), self._fresh('n'))} = {code}"
        elif tensors and not in_place:
            names = [
                self._meet(p, self._fresh("t")) if isinstance(p, Tensor) else "_" for p in parts
            ]
            targets = (
                f"({names[0]},)" if len(parts) == 1 and result is not parts[0] else ", ".join(names)
            )
            code = f"{targets} = {code}"
        self._steps.append(Step(code, operator, self._origin()))
        return result

    def finish(self, results: Sequence[Any], state: Mapping[str, Tensor]) -> Method:
        """The method, given what the call returned and what the state now is."""
        rebound = {name: new for name, new in state.items() if new is not self._state[name]}

        def spell(value: Any) -> str:
            name = self._speller.value(value)
            if name in rebound:  # That name is about to mean another tensor.
                kept = self._meet(value, self._fresh("t"))
                self._steps.append(Step(f"{kept} = {name}", "assignment"))
                return kept
            return name

        returned = [spell(result) for result in results]
        for name, value in [(name, spell(value)) for name, value in rebound.items()]:
            origin = next((step.origin for step in self._steps if value in step.binds), None)
            self._steps.append(Step(f"{name} = {value}", "assignment", origin))
        return Method([*self._parameters, *self.constants], self._steps, returned, self._dynamic)

    def _fresh(self, stem: str) -> str:
        name = syntax.identifier(f"{stem}{len(self._taken)}", self._taken)
        self._taken.add(name)
        return name

    def _meet(self, tensor: Tensor, name: str) -> str:
        self._known[id(tensor)] = tensor, name  # Kept alive, so that its id stays its own.
        sizes = {dim: str(size) for dim, size in enumerate(tensor.shape) if not str(size).isdigit()}
        self._sizes = {size: f"{name}.shape[{dim}]" for dim, size in sizes.items()} | self._sizes
        if sizes:
            self._dynamic[name] = tuple(sizes)
        return name

    def _variable(self, value: Any) -> str:
        if not isinstance(value, Tensor):
            return self._size(str(value))
        if id(value) in self._known:
            return self._known[id(value)][1]
        if type(value) not in (Tensor, torch.nn.Parameter):
            raise Unprintable(f"a {type(value).__name__} made out of sight")
        real = (t for t, _ in self._known.values() if type(t) in (Tensor, torch.nn.Parameter))
        if storage_of(value) and storage_of(value) in map(storage_of, real):
            raise Unprintable("a view made out of sight")
        data, name = to_data(value), self._meet(value, self._fresh("c"))
        if data.array.size <= literals.INLINE:
            self._steps.append(Step(f"{name} = {literals.tensor(data, {})}", "torch.tensor"))
        else:
            self.constants[name] = data
        return name

    def _size(self, expression: str) -> str:
        """A symbolic size in terms of the shapes of variables."""
        if expression in self._sizes:
            return self._sizes[expression]
        if not self._sizes.keys() >= set(re.findall(r"[A-Za-z]\w*", expression)):
            raise Unprintable(f"the size {expression}")
        return re.sub(r"[A-Za-z]\w*", lambda symbol: self._sizes[symbol[0]], expression)
