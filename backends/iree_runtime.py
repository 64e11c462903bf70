"""Running a compiled IREE module on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from iree import runtime

# Not `host`, so that every machine gets the same code and the same outcomes.
GENERIC_CPU = "--iree-llvmcpu-target-cpu=generic"
# By default f64 is demoted, and f64 arguments are then read as garbage.
KEEP_F64 = "--iree-input-demote-f64-to-f32=false"


class LoadedModule:
    def __init__(self, binary: bytes) -> None:
        # One thread, so that a race in miscompiled code cannot make a result vary.
        config = runtime.Config("local-sync")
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
