"""Finding the line of the user's source behind an operation."""

import contextlib
import difflib
import inspect
import linecache
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any
from unittest import mock

from torch import Tensor, nn

from e2e.authoring import registry
from e2e.authoring.case import Case
from e2e.libraries import is_programs
from e2e.program.tensor_call import TensorCall
from e2e.reference.calls import Trace
from e2e.reference.dropout import Masks
from e2e.reference.instance import Instance
from e2e.sketch.records import Origin, Step
from e2e.sketch.worker.spelling import operator_name
from e2e.torch_internals import trees
from e2e.torch_internals.functions import FunctionMode
from e2e.torch_internals.operators import OperatorMode


class Origins:
    def __init__(self, case: Case, trace: Trace) -> None:
        self._case, self._trace = case, trace
        self._births: dict[nn.Module, Origin] = {}

    @contextlib.contextmanager
    def noting_layers(self) -> Iterator[None]:
        """A layer of an `nn.Sequential` is called by no line of the user's, but made by one."""
        initialise = nn.Module.__init__

        def noting(module: nn.Module, *args: Any, **kwargs: Any) -> None:
            initialise(module, *args, **kwargs)
            frame = next(
                (frame for frame in stack() if is_programs(frame.f_code.co_filename)), None
            )
            if frame and type(module).__hash__ is object.__hash__:
                self._births[module] = origin_at(
                    frame.f_code.co_filename, frame.f_lineno, "the layer at"
                )

        with mock.patch.object(nn.Module, "__init__", noting):
            yield

    def here(self) -> Origin:
        """Where the operation that is now running comes from."""
        return self.among(stack())

    def among(self, frames: Iterable[FrameType]) -> Origin:
        """The same, going by these frames alone. The innermost comes first."""
        layer, role = None, "the case at"
        for frame in frames:
            file = frame.f_code.co_filename
            if is_programs(file):
                return origin_at(file, frame.f_lineno)
            if "/torch/optim/" in file:
                role = "the optimizer of the case at"
            elif layer is None and frame.f_code.co_name == "forward":
                owner = frame.f_locals.get("self")
                layer = next((b for module, b in self._births.items() if module is owner), None)
        home, line = registry.location(self._case)
        return layer or origin_at(str(home), line, role)

    def of_traced(self, steps: Sequence[Step], call: TensorCall) -> list[Step]:
        """A traced training step has lost its stacks; borrow those of the same step run eagerly."""
        eager = self._eager_operations(call)
        names = [name for name, _ in eager], [step.operator for step in steps]
        placed = list(steps)
        for block in difflib.SequenceMatcher(None, *names, autojunk=False).get_matching_blocks():
            for offset in range(block.size):
                origin = eager[block.a + offset][1]
                placed[block.b + offset] = replace(steps[block.b + offset], origin=origin)
        return placed

    def _eager_operations(self, step: TensorCall) -> list[tuple[str, Origin]]:
        operations: list[tuple[str, Origin]] = []
        backward: list[Origin] = []
        hooked = set()

        def hook(node: Any, origin: Origin) -> None:
            if node is not None and node not in hooked:
                hooked.add(node)
                node.register_prehook(lambda _: backward.append(origin))
                for earlier, _ in node.next_functions:
                    hook(earlier, origin)

        def function(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            result = func(*args, **kwargs)
            backward.clear()
            for leaf in trees.flatten(result)[0]:
                if isinstance(leaf, Tensor) and leaf.grad_fn:
                    origin = self.here()
                    role = f"the backward pass of {origin.role}".rstrip()
                    hook(leaf.grad_fn, replace(origin, role=role))
            return result

        def operator(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
            operations.append((operator_name(func), backward[-1] if backward else self.here()))
            return func(*args, **kwargs)

        with self.noting_layers():
            instance = Instance(self._case, self._trace)
        call = step.call
        tensors = call.arguments.spread(call.arguments.fresh())
        masks = Masks(call.masks) if call.masks else contextlib.nullcontext()
        with OperatorMode(operator), FunctionMode(function), masks:
            instance.perform(step.number, tensors, call.carried_in({}))
        return operations


def stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def origin_at(file: str, line: int, role: str = "") -> Origin:
    return Origin(file, line, linecache.getline(file, line).strip(), role)
