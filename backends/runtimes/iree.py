"""IREE's compiler and runtime, for a target and a driver."""

import copy
import io
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from iree import runtime
from iree.compiler.api import Output, Session, Source
from iree.compiler.ir import Context, Module

from e2e import IR, Component, Runtime

from .. import scripts
from ..arrays import Call
from ..components import IREE, IREE_LOWERING, IREE_ONNX_LOWERING, iree_for
from ..refusals import keeping_ir
from .iree_targets import LOCAL_DRIVERS, check_flags, device_name, driver_for

# Not `host`, so that every machine gets the same code and the same outcomes.
_TARGET_FLAGS = {"llvm-cpu": ["--iree-llvmcpu-target-cpu=generic"]}
# By default f64 is demoted, and f64 arguments are then read as garbage.
_KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
_INPUT_TYPES = {
    "torch": "torch",
    "torch-onnx": "onnx",
    "linalg": "tm_tensor",
    "tosa": "tosa",
    "stablehlo": "stablehlo",
}
_LOWERINGS = {"torch": [IREE_LOWERING], "onnx": [IREE_ONNX_LOWERING]}


class Iree(Runtime):
    dialects = tuple(_INPUT_TYPES)
    settings = ("target", "driver")
    loads_weights = True
    packages: Mapping[str, str] = {
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
    }

    def __init__(
        self, *, target: str = "llvm-cpu", driver: str = "", flags: Sequence[str] = ()
    ) -> None:
        self.target, self.driver, self.flags, self.input_type = target, driver, [*flags], "auto"

    def configured(self, dialect: str, flags: Sequence[str]) -> "Iree":
        ready = copy.copy(self)
        ready.driver, ready.input_type = driver_for(self.target, self.driver), _INPUT_TYPES[dialect]
        given = [*self.flags, *flags]
        named = {flag.partition("=")[0] for flag in given}
        usual = _TARGET_FLAGS.get(self.target, ())
        ready.flags = [*(flag for flag in usual if flag.partition("=")[0] not in named), *given]
        check_flags(ready.target, ready.flags)
        Session().set_flags(*ready.all_flags(keep_f64=False))  # Refuses an unknown flag now.
        device_name(ready.driver)
        return ready

    @property
    def components(self) -> Sequence[Component]:
        compiler = IREE if self.target == "llvm-cpu" else iree_for(self.target)
        return [*_LOWERINGS.get(self.input_type, ()), compiler]

    def toolchain(self) -> Mapping[str, str]:
        """A GPU's driver compiles the code once more, so it is one of the tools."""
        name = self.driver.partition("://")[0]
        return {} if name in LOCAL_DRIVERS else {f"{name}-device": device_name(self.driver)}

    def setup(self) -> Mapping[str, str]:
        flags, device = shlex.join(self.flags), device_name(self.driver)
        return {"flags": flags, "target": self.target, "driver": self.driver, "device": device}

    def all_flags(self, keep_f64: bool) -> list[str]:
        chosen = [
            f"--iree-hal-target-backends={self.target}",
            f"--iree-input-type={self.input_type}",
        ]
        return [*chosen, *[_KEEP_F64] * keep_f64, *self.flags]

    def compile(self, ir: IR) -> bytes:
        session = Session()
        session.set_flags(*self.all_flags(ir.keep_f64))
        invocation = session.invocation()
        invocation.enable_console_diagnostics()
        source = Source.wrap_buffer(session, _with_locations(ir))
        with keeping_ir(lambda: _module_of(invocation)):
            if not (invocation.parse_source(source) and invocation.execute()):
                raise RuntimeError("Compilation failed: See diagnostics")
        output = Output.open_membuffer()
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())

    def load(self, compiled: bytes, weights: Mapping[str, Any] | None = None) -> Call:
        return LoadedModule(compiled, self.driver, weights).call

    def commands(self, file: str, keep_f64: bool) -> list[list[str]]:
        return [["iree-compile", file, *self.all_flags(keep_f64), "-o", os.devnull]]

    def script(self, keep_f64: bool) -> Mapping[str, str]:
        return {
            "compile": scripts.IREE_COMPILE.format(
                flags=", ".join(map(repr, self.all_flags(keep_f64)))
            ),
            "run": scripts.IREE_RUN.format(driver=self.driver),
        }


def _with_locations(ir: IR) -> bytes:
    """What Turbine has just exported goes in as bytecode, as from its own `compile`."""
    if not hasattr(ir.module, "mlir_module"):
        return ir.content
    ir.module.mlir_module.write_bytecode(stream := io.BytesIO())
    return stream.getvalue()


def _module_of(invocation: Any) -> Any:
    output = Output.open_membuffer()
    invocation.output_ir_bytecode(output)
    return Module.parse(bytes(output.map_memory()), Context())


class _Mapped:
    """An array that maps IREE's memory does not keep that alive. One made from this does."""

    def __init__(self, host: Any, *owners: Any) -> None:
        self.__array_interface__, self.owners = host.__array_interface__, (host, *owners)


class LoadedModule:
    def __init__(
        self, binary: bytes, driver: str = "local-sync", weights: Mapping[str, Any] | None = None
    ) -> None:
        self._local = driver.startswith("local-")
        # IREE would keep the device for good, and an idle one in software keeps two cores busy.
        self._device = runtime.get_device(driver, cache=self._local)
        config = runtime.Config(device=self._device)
        modules = [runtime.VmModule.copy_buffer(config.vm_instance, binary)]
        if weights:
            index = runtime.ParameterIndex()
            for name, array in weights.items():
                index.add_buffer(name, array.reshape(-1).view(np.uint8))
            provider = index.create_provider(scope="model")
            modules.insert(0, runtime.create_io_parameters_module(config.vm_instance, provider))
        self._functions = runtime.load_vm_modules(*modules, config=config)[-1]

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
        if not self._local:
            value = self._staged(value)
        host = value.to_host()
        if host.flags.owndata:
            return host
        return np.asarray(_Mapped(host, value, self)).view(host.dtype)

    def _staged(self, array: Any) -> Any:
        """A copy that the host can map. `to_host` copies to memory that Vulkan finds misaligned."""
        device, view = self._device, array._buffer_view  # noqa: SLF001
        source = view.get_buffer()
        staging = device.allocator.allocate_buffer(
            runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE,
            runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED,
            source.byte_length(),
        )
        done = device.create_semaphore(0)
        device.queue_copy(source, staging, [], [(done, 1)])
        runtime.HalFence.create_at(done, 1).wait()
        copied = runtime.HalBufferView(staging, view.shape, view.element_type)
        return runtime.DeviceArray(device, copied, override_dtype=array.dtype)
