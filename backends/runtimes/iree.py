"""IREE's compiler and runtime, for a target and a driver."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from iree import runtime
from iree.compiler.api import Output, Session, Source

from e2e import IR, Component, Runtime

from ..arrays import Call
from ..components import IREE, IREE_LOWERING

# Not `host`, so that every machine gets the same code and the same outcomes.
_TARGET_FLAGS = {"llvm-cpu": ["--iree-llvmcpu-target-cpu=generic"]}
# By default f64 is demoted, and f64 arguments are then read as garbage.
_KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
_INPUT_TYPES = {"torch": "torch", "linalg": "tm_tensor", "tosa": "tosa", "stablehlo": "stablehlo"}


class Iree(Runtime):
    """The driver `local-sync` has one thread, so no race in miscompiled code can vary a result."""

    dialects = tuple(_INPUT_TYPES)
    packages: Mapping[str, str] = {
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
    }

    def __init__(
        self, *, target: str = "llvm-cpu", driver: str = "local-sync", flags: Sequence[str] = ()
    ) -> None:
        self.target, self.driver, self.input_type = target, driver, "auto"
        self.flags = [*_TARGET_FLAGS.get(target, ()), *flags]

    def configured(self, dialect: str, flags: Sequence[str]) -> "Iree":
        ready = copy.copy(self)
        ready.input_type, ready.flags = _INPUT_TYPES[dialect], [*self.flags, *flags]
        Session().set_flags(*ready.all_flags(keep_f64=False))  # Refuses an unknown flag now.
        return ready

    @property
    def components(self) -> Sequence[Component]:
        return [IREE_LOWERING, IREE] if self.input_type == "torch" else [IREE]

    def all_flags(self, keep_f64: bool) -> list[str]:
        chosen = [
            f"--iree-hal-target-backends={self.target}",
            f"--iree-input-type={self.input_type}",
        ]
        return [*chosen, *[_KEEP_F64] * keep_f64, *self.flags]

    def compile(self, ir: IR) -> bytes:
        # What Turbine has just exported is in a session already, and its users compile it there.
        if session := getattr(ir.module, "session", None):
            session.set_flags(*self.all_flags(ir.keep_f64))
            output = ir.module.compile(save_to=None, target_backends=None)
            return bytes(output.map_memory())
        session = Session()
        session.set_flags(*self.all_flags(ir.keep_f64))
        invocation = session.invocation()
        invocation.enable_console_diagnostics()
        source = Source.wrap_buffer(session, ir.content)
        if not (invocation.parse_source(source) and invocation.execute()):
            raise RuntimeError("Compilation failed: See diagnostics")
        output = Output.open_membuffer()
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())

    def load(self, compiled: bytes) -> Call:
        return LoadedModule(compiled, self.driver).call

    def commands(self, file: str, keep_f64: bool) -> list[list[str]]:
        return [["iree-compile", file, *self.all_flags(keep_f64), "-o", os.devnull]]


class LoadedModule:
    def __init__(self, binary: bytes, driver: str = "local-sync") -> None:
        config = runtime.Config(driver)
        self._device = config.device
        module = runtime.VmModule.copy_buffer(config.vm_instance, binary)
        self._functions = runtime.load_vm_module(module, config)
        self._arrays: list[Any] = []

    def call(self, name: str, arrays: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The results, and the arguments as the call left them.

        Arguments go in as device arrays: NumPy arrays would be copied, hiding any write to them.
        """
        arguments = [runtime.asdevicearray(self._device, array) for array in arrays]
        returned = self._functions[name](*arguments)
        if not isinstance(returned, tuple):
            returned = () if returned is None else (returned,)
        return [self._host(r) for r in returned], [self._host(a) for a in arguments]

    def _host(self, value: Any) -> Any:
        if not isinstance(value, runtime.DeviceArray):
            return value
        self._arrays.append(value)  # The host array maps its memory, and does not keep it alive.
        return np.asarray(value.to_host())
