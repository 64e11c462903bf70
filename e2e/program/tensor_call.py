"""A recorded call as a function from tensors to tensors, and the way back from its results.

It takes the arguments, the dropout masks, the scheduled settings and the carried state. It returns
the results, then what the call stored in its arguments or as carried state.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.sizes import Declared, is_fixed
from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.program.workarounds.state_as_buffers import StateAsBuffers
from e2e.reference.calls import Call
from e2e.reference.contents import VALUES
from e2e.reference.dropout import Masks
from e2e.reference.instance import Instance
from e2e.reference.values import Number, Observation, Place, number_dtype, replica


@dataclass(frozen=True)
class TensorCall:
    call: Call
    number: int
    """Of the call in its trace, from 0."""
    static_shapes: bool
    spread_outside: bool
    """Aliased arguments are passed as they are, rather than rebuilt from their base."""
    drop_constants: bool
    wrap_numbers: bool
    settings: Mapping[str, Tensor] = field(default_factory=dict)
    """Those of the optimizer that a schedule changes, if its step is traced."""

    @classmethod
    def of(
        cls, call: Call, number: int, workarounds: Workarounds, static_shapes: bool
    ) -> "TensorCall":
        places = call.after.places()
        results = [*call.after.output.values(), *(places[place] for place in call.stored)]
        constants = any(not isinstance(result, VALUES) for result in results)
        numbers = any(isinstance(result, Number) for result in results)
        if call.masks:
            workarounds.use(Workaround.DROPOUT_MASKS)
        return cls(
            call,
            number,
            static_shapes,
            call.arguments.aliased and not workarounds.use(Workaround.ALIASES_FROM_BASE),
            constants and workarounds.use(Workaround.NONE_DROPPED),
            numbers and workarounds.use(Workaround.NUMBER_AS_TENSOR),
        )

    def tensors(self, state: Mapping[str, Any] | None = None) -> list[Tensor]:
        """New copies of what is passed. What is carried comes from the `state` that was left."""
        call = self.call
        arguments = self._passed(call.arguments.fresh())
        return [*arguments, *map(replica, self._extras()), *call.carried_in(state or {})]

    def originals(self) -> list[Tensor]:
        """The trace's own tensors behind `tensors()`, which must not be written."""
        call = self.call
        sources = [source.value for source in call.arguments.sources]
        return [*self._passed(sources), *self._extras(), *(each.value for each in call.carried)]

    def names(self) -> list[str]:
        """Of each of `tensors()`."""
        return [*self._inputs(), *(each.names[0] for each in self.call.carried)]

    def dynamic(self) -> list[Declared]:
        """The dynamic dimensions of each of `tensors()`."""
        arguments = self.call.arguments
        if self.static_shapes:
            return [{} for _ in self.originals()]
        dims = [source.dynamic for source in arguments.sources]
        if self.spread_outside:
            dims = [{} for _ in arguments.uses]
        # These have the shapes of activations, which may follow any argument's.
        further = self.originals()[len(dims) :]
        dims += [dict.fromkeys(range(tensor.dim())) if any(dims) else {} for tensor in further]
        return [
            {d: size for d, size in each.items() if not is_fixed(tensor.shape[d], size)}
            for tensor, each in zip(self.originals(), dims, strict=True)
        ]

    def function(
        self, instance: Instance, buffers: StateAsBuffers, target: Callable[..., Any] | None
    ) -> Callable[..., tuple[Tensor, ...]]:
        """`target` is called in place of the instance's own method."""
        call, arguments = self.call, self.call.arguments
        count = len(arguments.uses if self.spread_outside else arguments.sources)
        end = count + len(call.masks)
        carried = end + len(self.settings)

        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            passed = tensors[:count] if self.spread_outside else arguments.spread(tensors[:count])
            masks = Masks(tensors[count:end]) if call.masks else contextlib.nullcontext()
            with buffers.standing_in(), masks:
                leaves, stored = instance.perform(self.number, passed, tensors[carried:], target)
            return tuple(self._wrap(leaf) for leaf in [*leaves, *stored] if not self._drops(leaf))

        return run

    def returned(self) -> list[Place]:
        """Where each result of the function belongs."""
        outputs = self.call.after.output.items()
        return [*(("output", n) for n, leaf in outputs if not self._drops(leaf)), *self.call.stored]

    def observed(self, results: Sequence[Any], tensors: Sequence[Tensor]) -> dict[Place, Any]:
        """The function's results, and its tensors as it left them, in the places that eager has."""
        outputs, inputs = self.call.after.output.items(), self._inputs()
        carried = self.call.carried_out(tensors[len(inputs) :])
        return {
            **{("output", name): leaf for name, leaf in outputs if self._drops(leaf)},
            **{("input", name): tensor for name, tensor in zip(inputs, tensors, strict=False)},
            **{("state", name): tensor for name, tensor in carried.items()},
            **dict(zip(self.returned(), results, strict=True)),
        }

    def expected(self) -> dict[Place, Any]:
        """What eager left, and that the masks and the settings are as they were."""
        call, arguments = self.call, self.call.arguments
        names = [call.source_name(source.name) for source in arguments.sources]
        tensors = [*self._passed([call.after.input[name] for name in names]), *self._extras()]
        inputs = dict(zip(self._inputs(), tensors, strict=True))
        inputs |= {name: value for name, value in call.after.input.items() if name not in names}
        return Observation(call.after.output, inputs, call.after.state).places()

    def _inputs(self) -> list[str]:
        call, arguments = self.call, self.call.arguments
        passed = arguments.uses if self.spread_outside else arguments.sources
        masks = [f"dropout mask {n}" for n in range(1, len(call.masks) + 1)]
        return [*(call.source_name(each.name) for each in passed), *masks, *self.settings]

    def _extras(self) -> list[Tensor]:
        return [*self.call.masks, *self.settings.values()]

    def _passed(self, sources: list[Tensor]) -> list[Tensor]:
        return self.call.arguments.spread(sources) if self.spread_outside else sources

    def _drops(self, leaf: Any) -> bool:
        return self.drop_constants and not isinstance(leaf, VALUES)

    def _wrap(self, leaf: Any) -> Any:
        if self.wrap_numbers and isinstance(leaf, VALUES) and not isinstance(leaf, Tensor):
            return torch.scalar_tensor(leaf, dtype=number_dtype(leaf))
        return leaf
