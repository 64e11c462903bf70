"""torch-mlir's reference path, from linalg through LLVM to the ExecutionEngine."""

import copy
import ctypes
import functools
import importlib
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch_mlir import ir, runtime
from torch_mlir.execution_engine import ExecutionEngine
from torch_mlir.passmanager import PassManager

from e2e import IR, Component, Diagnosis, Recording, Runtime

from .. import scripts
from ..arrays import Call
from ..components import REFERENCE_BACKEND
from ..diagnosis.passes import stopping_pass
from ..replay.python_calls import write_calls
from . import refbackend_passes
from .bf16 import ROUNDING_TO_BF16

# Compiled code returns by calling a function whose name lists the types of the results.
_RETURN = "refbackend_consume_func_return"
# LLVM's optimiser takes time with the square of a function's loops, and is not what is tested.
_MOST_BLOCKS = 15_000
_SCALARS: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "i8": ctypes.c_int8,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "f32": ctypes.c_float,
    "f64": ctypes.c_double,
}
_ELEMENTS = {"i1": "bool", "c32": "complex64", "c64": "complex128"}
_ELEMENTS |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_ELEMENTS |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}


class RefBackend(Runtime):
    """Its flags are further passes to run on the linalg module, as in `--canonicalize`."""

    dialects = ("linalg",)
    packages: Mapping[str, str] = {"torch-mlir": "torch_mlir.fx"}
    components: Sequence[Component] = (REFERENCE_BACKEND,)
    generates_code_on_load = True

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self.flags = list(flags)
        self.passes, self.facts = refbackend_passes.OUR_COPY, dict[str, str]()

    def configured(self, dialect: str, flags: Sequence[str]) -> "RefBackend":
        ready = copy.copy(self)
        ready.flags = [*self.flags, *flags]
        ready.passes, ready.facts = refbackend_passes.choose()
        try:
            PassManager.parse(ready.pipeline(), context=ir.Context())  # Refuses an unknown pass.
        except ValueError as error:
            caution = ready.facts.get("caution", "")
            raise ValueError(f"{str(error).strip()}\n{caution}".strip()) from None
        return ready

    def setup(self) -> Mapping[str, str]:
        return self.facts

    def warm_up(self) -> None:
        importlib.import_module("torch_mlir.dialects.llvm")  # Reading a built module would.

    def pipeline(self) -> str:
        passes = [flag.removeprefix("--") for flag in self.flags]
        return f"builtin.module({','.join([*passes, self.passes])})"

    def compile(self, given: IR) -> "_Lowered":
        module = given.module or _parse(given.content)
        PassManager.parse(self.pipeline(), context=module.context).run(module.operation)
        if b"bf16" in given.content:
            rounding = ir.Module.parse(ROUNDING_TO_BF16, context=module.context)
            for function in list(rounding.body.operations):
                module.body.append(function)
        return _Lowered(module, list(given.functions))

    def load(self, compiled: "_Lowered") -> Call:
        return _Jit(compiled.module, compiled.functions)

    def script(self, keep_f64: bool) -> Mapping[str, str]:
        lines = scripts.REFBACKEND_COMPILE.format(passes=repr(self.pipeline()))
        return {"compile": lines.strip() + scripts.REFBACKEND_JIT, "run": scripts.REFBACKEND_RUN}

    def replay(self, recording: Recording) -> list[list[str]]:
        """`torch-mlir-opt` lacks most of these passes, so they are run from Python."""
        lines = scripts.REFBACKEND_PARSE
        lines += scripts.REFBACKEND_COMPILE.format(passes=repr(self.pipeline()))
        if any(b"bf16" in each.content for each in recording.modules.values()):
            (recording.folder / "bf16.mlir").write_text(ROUNDING_TO_BF16, "utf-8")
            lines += scripts.REFBACKEND_BF16
        lines += scripts.REFBACKEND_JIT + scripts.REFBACKEND_RUN.replace('"main"', "function")
        return [write_calls(recording, lines)]

    def diagnose(self, recording: Recording) -> Diagnosis | None:
        if recording.stage != "compile":
            return None
        for given in recording.modules.values():
            if name := stopping_pass(self.pipeline(), functools.partial(_runner, given.content)):
                return Diagnosis(f"the pass `{name}`", "It stops when they are run one by one.")
        return Diagnosis("", "All passes run, so it stops while LLVM generates the code.")


def _runner(content: bytes) -> Callable[[str], None]:
    module = _parse(content)
    return lambda each: PassManager.parse(each, module.context).run(module.operation)


def _parse(data: bytes) -> Any:
    context = ir.Context()
    context.enable_multithreading(False)  # Other workers have the other cores.
    # Scans and scatters are in a dialect that only a pass can load.
    loading = PassManager.parse("builtin.module(func.func(convert-torch-to-tmtensor))", context)
    loading.run(ir.Module.parse("", context=context).operation)
    return ir.Module.parse(data, context=context)


@dataclass
class _Lowered:
    """A module of the LLVM dialect, which is pickled as bytecode."""

    module: Any
    functions: Sequence[str]

    def __getstate__(self) -> tuple[bytes, Sequence[str]]:
        self.module.operation.write_bytecode(stream := io.BytesIO())
        return stream.getvalue(), self.functions

    def __setstate__(self, state: tuple[bytes, Sequence[str]]) -> None:
        self.module, self.functions = _parse(state[0]), state[1]


class _Jit:
    def __init__(self, module: Any, functions: Sequence[str]) -> None:
        _settle_symbols(module)
        defined = (each for each in module.body.operations if each.operation.name == "llvm.func")
        is_huge = any(len(each.regions[0].blocks) > _MOST_BLOCKS for each in defined)
        self._engine = ExecutionEngine(module, opt_level=0 if is_huge else 2)
        self._returned: list[list[Any]] = []
        self._callbacks = []  # Compiled code holds bare pointers to these.
        for operation in module.body.operations:
            symbol = ir.StringAttr(operation.attributes["sym_name"]).value
            if symbol.startswith(_RETURN):
                types = [each for each in symbol.removeprefix(_RETURN).split("_") if each]
                self._callbacks.append(_callback(types, self._returned))
                self._engine.register_runtime(symbol, self._callbacks[-1])
        for name in functions:
            self._engine.lookup(name)  # Generates the code, which is no part of running it.

    def __call__(self, name: str, arrays: list[Any]) -> tuple[list[Any], list[Any]]:
        descriptors = [runtime.get_unranked_memref_descriptor(array) for array in arrays]
        self._engine.invoke(name, *(ctypes.pointer(ctypes.pointer(d)) for d in descriptors))
        if not self._returned:
            raise RuntimeError("the compiled function returned no results")
        return self._returned.pop(), arrays


def _settle_symbols(module: Any) -> None:
    """The JIT links to whatever the process has loaded. This leaves it C's libraries and no other.

    One of those is libgcc, which has what a CPU has no instruction for, such as f64 to f16.
    """
    if sys.platform != "linux":
        return
    own = [ctypes.CDLL(name, ctypes.RTLD_GLOBAL) for name in ("libgcc_s.so.1", "libm.so.6")]
    process = ctypes.CDLL(None)
    for operation in module.body.operations:
        if operation.operation.name == "llvm.func" and not len(operation.regions[0].blocks):
            symbol = ir.StringAttr(operation.attributes["sym_name"]).value
            if hasattr(process, symbol) and not any(hasattr(each, symbol) for each in own):
                # As the JIT says it, in a process where nothing lends the symbol.
                raise RuntimeError(f"JIT session error: Symbols not found: [ {symbol} ]")


def _callback(types: list[str], returned: list[list[Any]]) -> Any:
    """ctypes never frees a callback that has been registered, so it must not hold the engine."""

    def receive(*values: Any) -> None:
        results = [
            value if kind in _SCALARS else _read(value, _ELEMENTS[kind.removeprefix("mr")])
            for kind, value in zip(types, values, strict=True)
        ]
        returned[:] = [results]

    memref = ctypes.POINTER(runtime.UnrankedMemRefDescriptor)
    return ctypes.CFUNCTYPE(None, *(_SCALARS.get(kind, memref) for kind in types))(receive)


def _read(memref: Any, dtype: str) -> Any:
    """A copy, since a result may be a constant that goes away with the engine."""
    return runtime.unranked_memref_to_numpy(memref, np.dtype(dtype).type).copy()
