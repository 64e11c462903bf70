"""A recorded call as a function from tensors to tensors, and the way back from its results."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from e2e.authoring.workarounds import Workaround, Workarounds
from e2e.program.workarounds.state_as_buffers import StateAsBuffers
from e2e.reference.dropout import Masks
from e2e.reference.trace import Call, resolve
from e2e.reference.values import Number, number_dtype, replica
from e2e.torch_internals import trees

_NUMBERS = (Number, torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclass(frozen=True)
class TensorCall:
    call: Call
    static_shapes: bool
    spread_outside: bool
    """Aliased arguments are passed as they are, rather than rebuilt from their base."""
    drop_constants: bool
    wrap_numbers: bool

    @classmethod
    def of(cls, call: Call, workarounds: Workarounds, static_shapes: bool) -> "TensorCall":
        results = call.after.output.values()
        if call.masks:
            workarounds.use(Workaround.DROPOUT_MASKS)
        return cls(
            call,
            static_shapes,
            call.arguments.aliased and not workarounds.use(Workaround.ALIASES_FROM_BASE),
            any(map(_is_constant, results)) and workarounds.use(Workaround.NONE_DROPPED),
            any(isinstance(r, Number) for r in results)
            and workarounds.use(Workaround.NUMBER_AS_TENSOR),
        )

    def tensors(self) -> list[Tensor]:
        """New copies of what is passed: the arguments, then the dropout masks."""
        return [*self._passed(self.call.arguments.fresh()), *map(replica, self.call.masks)]

    def originals(self) -> list[Tensor]:
        """The trace's own tensors behind `tensors()`, which must not be written."""
        sources = [source.value for source in self.call.arguments.sources]
        return [*self._passed(sources), *self.call.masks]

    def dynamic(self) -> list[tuple[int, ...]]:
        """The dynamic dimensions of each of `tensors()`. PyTorch fixes sizes of 0 and 1."""
        arguments = self.call.arguments
        dims = [source.dynamic for source in arguments.sources]
        if self.spread_outside:
            dims = [() for _ in arguments.uses]
        # A mask has the shape of an activation, which may follow any argument's.
        dims += [tuple(range(mask.dim())) if any(dims) else () for mask in self.call.masks]
        return [
            tuple(dim for dim in each if tensor.shape[dim] > 1 and not self.static_shapes)
            for tensor, each in zip(self.originals(), dims, strict=True)
        ]

    def function(
        self, module: nn.Module, holders: StateAsBuffers
    ) -> Callable[..., tuple[Tensor, ...]]:
        call, arguments = self.call, self.call.arguments

        def run(*tensors: Tensor) -> tuple[Tensor, ...]:
            count = len(tensors) - len(call.masks)
            passed = tensors[:count] if self.spread_outside else arguments.spread(tensors[:count])
            args, kwargs = arguments.bind(passed)
            call.mode.set_training(module)
            masks = Masks(tensors[count:]) if call.masks else contextlib.nullcontext()
            with holders.standing_in(), masks:
                result = resolve(module, call.method)(*args, **kwargs)
            leaves, _ = trees.flatten(result)
            return tuple(self._wrap(leaf) for leaf in leaves if not self._drops(leaf))

        return run

    def name_results(self, results: Sequence[Any]) -> dict[str, Any]:
        """Flat results under the names that they have in eager, with the constants put back."""
        expected = self.call.after.output
        names = [name for name, leaf in expected.items() if not self._drops(leaf)]
        names += [f"extra result {n}" for n in range(1, len(results) - len(names) + 1)]
        constants = {name: leaf for name, leaf in expected.items() if self._drops(leaf)}
        return constants | dict(zip(names, results, strict=False))

    def name_arguments(self, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
        return dict(zip(self.expected_arguments(self.call.after.input), tensors, strict=False))

    def expected_arguments(self, sources: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """From eager's sources after the call, what each of `tensors()` must then hold."""
        arguments = self.call.arguments
        named = dict(sources)
        if self.spread_outside:
            views = arguments.spread(list(sources.values()))
            named = {use.name: view for use, view in zip(arguments.uses, views, strict=True)}
        return named | {f"dropout mask {n}": mask for n, mask in enumerate(self.call.masks, 1)}

    def _passed(self, sources: list[Tensor]) -> list[Tensor]:
        return self.call.arguments.spread(sources) if self.spread_outside else sources

    def _drops(self, leaf: Any) -> bool:
        return self.drop_constants and _is_constant(leaf)

    def _wrap(self, leaf: Any) -> Any:
        if self.wrap_numbers and isinstance(leaf, _NUMBERS):
            return torch.scalar_tensor(leaf, dtype=number_dtype(leaf))
        return leaf


def _is_constant(leaf: Any) -> bool:
    return not isinstance(leaf, (Tensor, *_NUMBERS))
