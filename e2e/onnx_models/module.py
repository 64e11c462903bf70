"""An ONNX model as a module, whose steps are operators of PyTorch.

So the judge treats it like any program: it moves each step's inputs as rounding might, and runs the
step in float64 to see what is exact.
"""

import abc
import functools
import hashlib
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_STEPS = weakref.WeakValueDictionary[str, "Step"]()


class Step(abc.ABC):
    """Some nodes, with the names of the values that go in and that come out."""

    def __init__(self, inputs: Sequence[str], outputs: Sequence[str], kind: str) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.kind = "step" if kind == "elementwise" and len(inputs) != 1 else kind
        """How it rounds. The judge knows that by the name of the operator."""

    @abc.abstractmethod
    def run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Given float64 in place of a narrower dtype, it computes in that, or raises."""


class Model:
    def __init__(
        self, content: bytes, inputs: Sequence[str], outputs: Sequence[str], steps: Sequence[Step]
    ) -> None:
        self.content, self._inputs, self._outputs = content, inputs, outputs
        digest = hashlib.sha256(content).hexdigest()  # The cache sees it among the operations.
        self._steps: Mapping[str, Step] = {f"{digest}.{n}": step for n, step in enumerate(steps)}

    def run(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        _library()
        _STEPS.update(self._steps)
        values = dict(zip(self._inputs, tensors, strict=True))
        last = {name: key for key, step in self._steps.items() for name in step.inputs}
        for key, step in self._steps.items():
            given = [values[name] for name in step.inputs]
            if step.kind == "elementwise":
                results = [torch.ops.e2e.onnx_elementwise(given[0], key)]
            else:
                results = getattr(torch.ops.e2e, f"onnx_{step.kind}")(given, key)
            values |= zip(step.outputs, results, strict=True)
            for name in step.inputs:
                if last[name] == key and name not in self._outputs:
                    del values[name]
        return tuple(values[name] for name in self._outputs)


class OnnxModule(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        # In an attribute of its own it would be searched for state.
        self.model: Callable[[], Model] = lambda: model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.model().run(inputs)


@functools.cache
def _library() -> Any:
    library, anywhere = torch.library.Library("e2e", "FRAGMENT"), "CompositeExplicitAutograd"
    for name in ("onnx_step", "onnx_near_one", "onnx_transform"):
        library.define(f"{name}(Tensor[] inputs, str key) -> Tensor[]")
        library.impl(name, lambda inputs, key: _STEPS[key].run(inputs), anywhere)
    library.define("onnx_elementwise(Tensor x, str key) -> Tensor", tags=[torch.Tag.pointwise])
    library.impl("onnx_elementwise", lambda x, key: _STEPS[key].run([x])[0], anywhere)
    return library
