"""The front that ends at an ONNX model, and on which the importers' fronts are built."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.export import ExportedProgram

from e2e import (
    IR,
    Component,
    Entry,
    Executable,
    Front,
    Program,
    Runtime,
    compile_stateless,
    warm_up_export,
)

from .. import scripts
from ..arrays import Call, on_tensors, result_dtypes
from ..components import EXPORT, ONNX_EXPORTER
from .onnx_export import Exporter

Function = Callable[[list[Tensor]], list[Any]]


class Onnx(Front):
    """Each entry is a model of its own, with the state as inputs and outputs."""

    dialect = "onnx"
    reads_onnx = True
    packages: Mapping[str, str] = Exporter.packages

    @property
    def components(self) -> Sequence[Component]:
        return [EXPORT, ONNX_EXPORTER]

    def warm_up(self) -> None:
        warm_up_export(_table())
        Exporter().warm_up()

    def compile(self, program: Program, build: Callable[[IR], Call]) -> Executable:
        def compile_graph(name: str, exported: ExportedProgram) -> Any:
            dtypes, exporter = result_dtypes(exported), Exporter()
            program.enter("export")
            make = functools.partial(exporter.export, name, exported)
            model = program.cached("export", make, name, maker=exporter)
            return functools.partial(_run, compiled(name, model, dtypes), dtypes)

        def compiled(name: str, model: bytes, dtypes: Sequence[torch.dtype | None]) -> Function:
            program.artifact(f"{name}.onnx").write_bytes(model)
            call = build(self.translate(program, name, IR(model, {name: len(dtypes)})))
            return on_tensors(program, call, name, dtypes)

        if program.onnx is None:
            return compile_stateless(program, compile_graph, decompositions=_table())
        given = onnx.load_from_string(program.onnx)
        given.graph.name = "main"
        kinds = (each.type.tensor_type.elem_type for each in given.graph.output)
        dtypes = [getattr(torch, onnx.helper.tensor_dtype_to_np_dtype(k).name) for k in kinds]
        return _OneFunction(compiled("main", given.SerializeToString(), dtypes))

    def translate(self, program: Program, name: str, model: IR) -> IR:
        """From the ONNX model to this front's dialect."""
        return model

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: Runtime
    ) -> list[list[str]]:
        return [line for f in files if f.endswith(".onnx") for line in runtime.commands(f, True)]

    def script(self, workarounds: Collection[str], runtime: Runtime) -> Mapping[str, str]:
        return self._script(workarounds, runtime, {})

    def _script(
        self, workarounds: Collection[str], runtime: Runtime, between: Mapping[str, str]
    ) -> Mapping[str, str]:
        if scripts.CHANGE_THE_PROGRAM.intersection(workarounds):
            return {}
        own = {"writes": scripts.ONNX_WRITES, "export": scripts.ONNX, **between}
        return own | dict(runtime.script(True))


class _OneFunction:
    def __init__(self, function: Function) -> None:
        self._function = function

    def call(self, entry: Entry, args: Sequence[Tensor]) -> tuple[list[Any], list[Any]]:
        left = list(args)
        return self._function(left), left

    def state(self) -> dict[str, Tensor]:
        return {}


@functools.cache
def _table() -> dict[Any, Any]:
    """The exporter has a table of its own. It lacks a way for the step size of a traced Adam."""
    operator = torch.ops.aten.addcdiv.default
    return {operator: torch.export.default_decompositions()[operator]}


def _run(
    function: Function,
    dtypes: Sequence[torch.dtype | None],
    inputs: list[Tensor],
) -> list[Any]:
    """A model has a complex value as pairs of reals, and a number as a tensor."""
    results = function([torch.view_as_real(t) if t.is_complex() else t for t in inputs])
    return [_as_declared(value, dtype) for value, dtype in zip(results, dtypes, strict=True)]


def _as_declared(value: Any, dtype: torch.dtype | None) -> Any:
    """What has not the form that the exporter promises stays as it is, and so is found wrong."""
    if not isinstance(value, Tensor):
        return value
    if dtype is None:
        return value.item() if value.dim() == 0 else value
    if dtype.is_complex and value.dtype == dtype.to_real() and value.shape[-1:] == (2,):
        return torch.view_as_complex(value.clone(memory_format=torch.contiguous_format))
    return value
