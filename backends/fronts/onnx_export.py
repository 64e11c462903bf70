"""PyTorch's ONNX exporter, on a graph that may update its inputs."""

import contextlib
import functools
import importlib
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import onnx
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

_NUMBERS: list[tuple[Any, torch.dtype]] = [
    ((bool, torch.SymBool), torch.bool),
    ((int, torch.SymInt), torch.int64),
    ((float, torch.SymFloat), torch.float64),
]
_REGISTRY = "torch.onnx._internal.exporter._registration"
_NODE = re.compile(r"target=(?:torch\.ops\.)?([\w.]+)|OpOverload\(op='([\w.]+)', overload='(\w+)'")


class Exporter:
    """It has no settings, so that all ONNX backends find its work under one key of the cache."""

    packages: Mapping[str, str] = {
        "torch": "torch",
        "onnx": "onnx",
        "onnx-ir": "onnx_ir",
        "onnxscript": "onnxscript",
    }

    def warm_up(self) -> None:
        example = torch.zeros(2, 2)
        self.export("warm_up", torch.export.export(nn.Linear(2, 2), (example,)))

    def export(self, name: str, exported: ExportedProgram) -> bytes:
        """A model whose graph is called `name`, and has all of `exported`'s results."""
        inputs = _placeholders(exported)
        examples = tuple(
            torch.empty_strided(_hints(v.shape), _hints(v.stride()), dtype=v.dtype) for v in inputs
        )
        auto = torch.export.Dim.AUTO
        dynamic = tuple(
            {dim: auto for dim, size in enumerate(v.shape) if type(size) is not int} or None
            for v in inputs
        )
        shapes = (dynamic,) if any(dynamic) else None
        pure = _Pure(exported).eval()
        try:
            with _one_registry(), _quiet():
                made = torch.onnx.export(
                    pure, examples, dynamic_shapes=shapes, dynamo=True, verbose=False
                )
        except torch.onnx.OnnxExporterError as error:
            raise RuntimeError(_cause(error)) from error
        assert made is not None
        model = made.model_proto
        if len(model.graph.output) != len(exported.graph_signature.output_specs):
            raise RuntimeError("the ONNX exporter drops a result that is no tensor, such as None")
        model.graph.name = name
        return bytes(onnx.shape_inference.infer_shapes(model, data_prop=True).SerializeToString())


class _Pure(nn.Module):
    """The exporter drops results that stand for mutations, and numbers. Here all are tensors."""

    def __init__(self, exported: ExportedProgram) -> None:
        super().__init__()
        self.graph, self.specs = exported.graph_module, exported.graph_signature.input_specs
        lifted = {**exported.state_dict, **exported.constants}
        for index, spec in enumerate(self.specs):
            if spec.kind.name != "USER_INPUT":
                value = lifted[spec.target] if spec.target else torch.empty(0)
                self.register_buffer(f"lifted_{index}", value.detach())

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        given = iter(tensors)
        args = [
            next(given) if spec.kind.name == "USER_INPUT" else getattr(self, f"lifted_{index}")
            for index, spec in enumerate(self.specs)
        ]
        with torch.fx.traceback.preserve_node_meta():  # It has the lines of the user's source.
            results = torch.fx.Interpreter(self.graph).run(*args)
        return tuple(map(_as_tensor, results))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The optimiser's warnings speak of errors, and would be taken for a later tool's refusal."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _one_registry() -> contextlib.AbstractContextManager[Any]:
    """Half of an export goes into parsing the exporter's functions anew, with the same result."""
    try:
        registry = importlib.import_module(_REGISTRY).ONNXRegistry
        make = _remembering(registry.from_torchlib)
    except (ImportError, AttributeError):
        return contextlib.nullcontext()
    return mock.patch.object(registry, "from_torchlib", staticmethod(make))


@functools.cache
def _remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Takes whatever arguments the function does, so a new signature is no harm."""
    made: dict[str, Any] = {}

    def remembered(*args: Any, **kwargs: Any) -> Any:
        # It has only the operators that exist so far, and an import can bring more.
        if (key := repr((args, kwargs, len(sys.modules)))) not in made:
            made.clear()
            made[key] = function(*args, **kwargs)
        return made[key]

    return remembered


def _placeholders(exported: ExportedProgram) -> list[Any]:
    names = exported.graph_signature.user_inputs
    return [n.meta["val"] for n in exported.graph.find_nodes(op="placeholder") if n.name in names]


def _hints(sizes: Any) -> list[int]:
    return [size if type(size) is int else size.node.hint for size in sizes]


def _as_tensor(value: Any) -> Any:
    for kinds, dtype in _NUMBERS:
        if isinstance(value, kinds):
            return torch.scalar_tensor(value, dtype=dtype)
    return value


def _cause(error: BaseException) -> str:
    """The exporter's own message says which of its steps failed; those under it say why."""
    operator = ""
    while error.__cause__:
        error = error.__cause__
        if found := _NODE.search(str(error)):
            operator = found[1] or f"{found[2]}.{found[3]}"
    reason = str(error).strip().partition("\n")[0]
    if reason.startswith("No ONNX function found"):
        kind = " on complex numbers" * ("complex-valued" in reason)
        return f"the ONNX exporter has no function for {operator}{kind}"
    return f"the ONNX exporter fails{f' on {operator}' * bool(operator)}: {reason}"
