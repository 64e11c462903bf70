"""Turbine's `aot.export`, with IREE's own globals and in-place arguments."""

import contextlib
import copy
import functools
import importlib
import itertools
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from iree.compiler.ir import Context, InsertionPoint, Module, SymbolTable
from iree.turbine import aot
from torch import Tensor

from e2e import IR, Component, Entry, Executable, Front, Program, Runtime, warm_up_export

from .. import scripts
from ..arrays import Call, result_dtypes, to_array, to_tensors
from ..components import EXPORT, TURBINE_EXPORT, TURBINE_IMPORT
from .decompositions import lines_for, rules_for
from .turbine_weights import ExternalWeights, Readers

_PIN, _READ = "pin_buffers", "read_state"
_FILE = "module.torch.mlir"
_TABLES = ("turbine", "torch-mlir", "none")
_WITHOUT_F64 = ("vmvx", "vulkan-spirv", "metal-spirv")


class Turbine(Front):
    dialect = "torch"
    settings = ("decompositions", "decompose", "weights")
    decompose = weights = ""
    packages: Mapping[str, str] = {
        "torch": "torch",
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
        "iree-turbine": "iree.turbine.aot",
    }
    components: Sequence[Component] = (EXPORT, TURBINE_EXPORT, TURBINE_IMPORT)

    def __init__(self, *, decompositions: str = "turbine") -> None:
        self.decompositions = decompositions
        self.target, self.external = "", False

    def configured(self, runtime: Runtime) -> "Turbine":
        if self.decompositions not in _TABLES:
            tables = f"{', '.join(_TABLES[:-1])} or {_TABLES[-1]}"
            raise ValueError(f"`decompositions` is {tables}, not {self.decompositions!r}")
        if self.weights not in ("", "external"):
            raise ValueError(f"`weights` can only be external, not {self.weights!r}")
        rules_for(self.decompose)
        ready = copy.copy(self)
        if self.decompositions == "torch-mlir":
            ready.packages = {**self.packages, "torch-mlir": "torch_mlir.fx"}
        ready.target = runtime.setup().get("target", "")
        ready.external = runtime.loads_weights
        return ready

    def __getstate__(self) -> dict[str, Any]:
        """The cache goes by this. The target matters only after the import, so all share one."""
        return {**vars(self), "target": ""}

    def setup(self) -> Mapping[str, str]:
        return {name: value for name, value in super().setup().items() if value}

    def export_lines(self, workarounds: Collection[str]) -> str:
        theirs = scripts.TORCH_MLIRS_TABLE * (self.decompositions == "torch-mlir")
        lines = textwrap.indent(theirs + lines_for(self.decompose), "    ")
        external = bool(self.weights) or "external-weights" in workarounds
        return scripts.TURBINE_TO_FILE.format(
            own=self.decompositions == "turbine",
            weights=scripts.EXTERNAL_WEIGHTS * external,
            lines=lines,
        )

    def warm_up(self) -> None:
        warm_up_export(aot.current_aot_decompositions())

    def compile(self, program: Program, build: Callable[[IR], Call]) -> Executable:
        weights = ExternalWeights(program, self._kept_out_of_the_ir(program))
        state = {n: value.dtype for n, value in program.state().items() if n not in weights.names}
        with _decomposing_with(self.decompositions, self.decompose):
            imported = program.cached("import", lambda: _import(program, weights))
        ir, dtypes, doubles, weight_readers = imported
        ir = replace(ir, weights=weights.arrays())
        # Only a program with f64 of its own leaves IREE's defaults, which have faults to show.
        needed = "tensor" in doubles or ("number" in doubles and self.target not in _WITHOUT_F64)
        ir = replace(ir, keep_f64=needed and program.use_workaround("f64-kept"))
        readers = [_READ]
        # IREE's Vulkan driver replays a function's copies with the buffers of its first call.
        # The program's own functions must meet that fault, but not the one that reads its state.
        if state and self.target == "vulkan-spirv":
            readers += [f"{_READ}_{number}" for number in range(1, program.calls)]
            ir = _with_copies(ir, _READ, readers[1:])
            program.artifact(_FILE).write_bytes(ir.content)
        return _Executable(build(ir), dtypes, state, readers, weights, weight_readers, program)

    def _kept_out_of_the_ir(self, program: Program) -> Collection[str]:
        if self.weights:
            return {n for n, t in program.state().items() if t.numel()} - set(program.written)
        external = self.external and program.weights and program.use_workaround("external-weights")
        return program.weights if external else ()

    def commands(
        self, files: Sequence[str], workarounds: Collection[str], runtime: Runtime
    ) -> list[list[str]]:
        return runtime.commands(_FILE, "f64-kept" in workarounds) if _FILE in files else []

    def script(self, workarounds: Collection[str], runtime: Runtime) -> Mapping[str, str]:
        usual = self.decompositions == "turbine" and not (self.decompose or self.weights)
        if not usual or scripts.CHANGE_THE_PROGRAM.intersection(workarounds):
            return {}
        return {"export": scripts.TURBINE, **runtime.script("f64-kept" in workarounds)}


@contextlib.contextmanager
def _decomposing_with(name: str, more: str) -> Iterator[None]:
    with aot.extend_aot_decompositions(from_current=name == "turbine") as table:
        if name == "torch-mlir":
            # Imported only now, since Turbine's users need not have torch-mlir. Its rules are
            # copied, as `add_ops` would find none for the operators that PyTorch composes in C++.
            theirs = importlib.import_module("torch_mlir.extras.fx_decomp_util")
            table.update(theirs.get_decomposition_table())
        table.update(rules_for(more))
        yield


def _import(
    program: Program, weights: ExternalWeights
) -> tuple[IR, dict[str, list[torch.dtype | None]], set[str], Readers]:
    """One module with every entry, the dtypes of their results, what is f64, and the readers."""
    program.enter("export")
    builder = aot.FxProgramsBuilder(program.module)
    state = [name for name in program.state() if name not in weights.names]
    written = [name for name in state if name in program.written]
    # Turbine freezes a small buffer into each entry that is exported before its first writer.
    if written and len(program.entries) > 1 and program.use_workaround("pinned-buffers"):
        _export(program, builder, _PIN, lambda: _write_back(program, written))
    dtypes = {
        entry.name: _export(
            program, builder, entry.name, entry.function, entry.examples, entry.dynamic_shapes
        )
        for entry in program.entries
    }
    if state:
        dtypes[_READ] = _export(program, builder, _READ, lambda: _read(program, state))
    doubles = {kind for each in builder.programs.values() for kind in _doubles(each.target)}

    program.enter("import")
    with weights.marked():
        output = aot.export(builder)
    readers = weights.add_readers(output.mlir_module)
    output.save_mlir(file := program.artifact(_FILE))
    functions = {name: len(results) for name, results in {**dtypes, **readers}.items()}
    return IR(file.read_bytes(), functions, module=output), dtypes, doubles, readers


def _with_copies(ir: IR, original: str, names: Sequence[str]) -> IR:
    """The IR with a copy of one function under each of these names."""
    module = (ir.module.mlir_module if ir.module else Module.parse(ir.content, Context())).operation
    function = SymbolTable(module)[original].operation
    for name in names:
        SymbolTable.set_symbol_name(function.clone(InsertionPoint(function)), name)
    functions = {**ir.functions, **dict.fromkeys(names, ir.functions[original])}
    return replace(ir, content=module.get_asm().encode(), functions=functions)


def _export(
    program: Program,
    builder: Any,
    name: str,
    function: Callable[..., Any],
    examples: tuple[Tensor, ...] = (),
    shapes: tuple[Any, ...] = (),
) -> list[torch.dtype | None]:
    """Add an entry point to the builder, and return the declared dtypes of its results."""

    dynamic, rebinds = (shapes,) if any(shapes) else None, list[str]()

    def entry_point(root: torch.nn.Module, *tensors: Tensor) -> Any:
        before = dict(root.named_buffers(recurse=False))
        results = function(*tensors)
        rebinds.extend(name for name, old in before.items() if getattr(root, name) is not old)
        return results

    def export() -> Any:
        exported = builder.export_program(
            entry_point, args=examples, dynamic_shapes=dynamic, strict=False, name=name
        )
        # Export sees an assignment only to a buffer of the very module that it is given. That is
        # the user's own in `aot.export(module)`, but the builder wraps it in another.
        if rebinds and program.use_workaround("unwrapped-export"):
            root = _Unwrapped(program.module, function)
            exported = torch.export.export(root, examples, dynamic_shapes=dynamic, strict=False)
            exported = exported.run_decompositions(aot.current_aot_decompositions())
            builder.programs[name].target = exported
        return exported

    exported = export()
    backward = torch.ops.aten.native_batch_norm_backward.default
    needed = any(node.target is backward for node in _nodes(exported))
    if needed and program.use_workaround("batch-norm-backward"):
        del builder.programs[name]
        with aot.extend_aot_decompositions(add_ops=[backward]):
            exported = export()
    program.artifact(f"{name}.export.txt").write_text(str(exported), encoding="utf-8")
    specs = exported.graph_signature.output_specs
    return [dtype for dtype, s in zip(result_dtypes(exported), specs, strict=True) if not s.target]


class _Unwrapped(torch.nn.Module):
    """Another function of a module, with the module's own tables of state."""

    def __init__(self, module: torch.nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        for table in ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules"):
            vars(self)[table] = vars(module)[table]
        self.function = function

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(*tensors)


def _nodes(exported: torch.export.ExportedProgram) -> list[torch.fx.Node]:
    """Those in the branches of `torch.cond` and the bodies of loops too."""
    modules = exported.graph_module.modules()
    return [
        n for each in modules if isinstance(each, torch.fx.GraphModule) for n in each.graph.nodes
    ]


def _doubles(exported: torch.export.ExportedProgram) -> Iterator[str]:
    for value in (node.meta.get("val") for node in _nodes(exported)):
        if isinstance(value, torch.SymFloat):
            yield "number"
        elif isinstance(value, Tensor) and value.dtype in (torch.float64, torch.complex128):
            yield "tensor"


def _read(program: Program, names: Sequence[str]) -> list[Tensor]:
    state = program.state()
    return [state[name].clone() for name in names]


def _write_back(program: Program, names: Sequence[str]) -> tuple[()]:
    """Never called: exporting it makes each of these buffers a mutable global."""
    state = program.state()
    for name in names:
        if not isinstance(state[name], torch.nn.Parameter):
            state[name].copy_(state[name].clone())
    return ()


class _Executable:
    def __init__(
        self,
        call: Call,
        results: Mapping[str, Sequence[torch.dtype | None]],
        state: Mapping[str, torch.dtype],
        readers: Sequence[str],
        weights: ExternalWeights,
        weight_readers: Readers,
        program: Program,
    ) -> None:
        self._call = call
        self._results = results
        self._state = state
        self._readers = itertools.cycle(readers)
        self._weights, self._weight_readers, self._calls_left = (
            weights,
            weight_readers,
            program.calls,
        )
        self._tensors = functools.partial(to_tensors, program)

    def call(self, entry: Entry, args: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        self._calls_left -= 1
        results, after = self._call(entry.name, [to_array(arg) for arg in args])
        declared = self._results[entry.name]
        return self._tensors(results, declared), self._tensors(after, [arg.dtype for arg in args])

    def state(self) -> Mapping[str, Tensor]:
        values = self._call(next(self._readers), [])[0] if self._state else []
        state = dict(
            zip(self._state, self._tensors(values, list(self._state.values())), strict=True)
        )
        return state | self._weights.read(
            self._call, {} if self._calls_left else self._weight_readers
        )
