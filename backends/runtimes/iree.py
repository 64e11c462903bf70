"""IREE's compiler and runtime, for a target and a driver."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from iree import compiler, runtime
from iree._runtime import libs
from iree.compiler.api import Output, Session, Source
from iree.compiler.ir import Context, Module
from iree.compiler.tools.binaries import find_tool

from e2e import IR

from .. import scripts
from ..arrays import Call
from ..refusals import keeping_ir
from ..replay.tools import Tools
from .iree_base import IreeBase
from .iree_targets import TARGETS, chosen_device


class Iree(IreeBase):
    packages: Mapping[str, str] = {
        "iree-base-compiler": "iree.compiler",
        "iree-base-runtime": "iree.runtime",
    }

    def own_tools(self) -> Tools:
        return Tools((str(Path(find_tool("iree-compile")).parent), libs.library_path))

    def try_flags(self) -> None:
        if self.target not in TARGETS:  # A plugin may bring a target of its own.
            known = compiler.query_available_targets()
            if self.target not in known:
                raise ValueError(f"IREE has no target {self.target!r}, only {', '.join(known)}")
        Session().set_flags(*self.all_flags(keep_f64=False))

    def find_device(self) -> str:
        """It is opened, to be sure that there is one."""
        try:
            runtime.get_device(self.driver, cache=False)
            devices = runtime.get_driver(self.driver).query_available_devices()
        except (RuntimeError, ValueError) as error:
            cause = re.sub(r"^.*?\.c+:\d+: ", "", str(error).splitlines()[0])
            raise RuntimeError(
                f"there is no device for the driver {self.driver}: {cause}"
            ) from None
        return chosen_device(self.driver, [(d["path"], d["name"]) for d in devices]) or self.driver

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
