"""What IREE in this process and IREE's tools have in common. It imports nothing of IREE."""

import abc
import copy
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from e2e import IR, Component, Diagnosis, Recording, Runtime, this_cpu

from ..components import IREE, IREE_LOWERING, IREE_ONNX_LOWERING, iree_for
from ..replay.iree_calls import binary_of
from ..replay.iree_checks import checking
from ..replay.iree_values import IreeBundler
from ..replay.tools import Tools
from .iree_targets import LOCAL_DRIVERS, check_cpu, check_flags, driver_for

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
_OUTPUT = "module.vmfb"
_LOWERINGS = {"torch": [IREE_LOWERING], "onnx": [IREE_ONNX_LOWERING]}


class IreeBase(Runtime):
    dialects = tuple(_INPUT_TYPES)
    settings: Sequence[str] = ("target", "driver")
    loads_weights = True

    def __init__(
        self, *, target: str = "llvm-cpu", driver: str = "", flags: Sequence[str] = ()
    ) -> None:
        self.target, self.driver, self.flags, self.input_type = target, driver, [*flags], "auto"
        self.device = ""

    @abc.abstractmethod
    def own_tools(self) -> Tools:
        """The `iree-compile` and `iree-run-module` of this very IREE."""

    @abc.abstractmethod
    def try_flags(self) -> None:
        """Refuse a target or a flag that the compiler does not know."""

    @abc.abstractmethod
    def find_device(self) -> str:
        """The name of the driver's device, which is not the CPU."""

    def configured(self, dialect: str, flags: Sequence[str]) -> Self:
        ready = copy.copy(self)
        ready.input_type, given = _INPUT_TYPES[dialect], [*self.flags, *flags]
        named = {flag.partition("=")[0] for flag in given}
        usual = _TARGET_FLAGS.get(self.target, ())
        ready.flags = [*(flag for flag in usual if flag.partition("=")[0] not in named), *given]
        check_flags(ready.target, ready.flags)
        ready.try_flags()
        ready.driver = driver_for(self.target, self.driver)
        return ready

    def opened(self) -> Self:
        ready = copy.copy(self)
        check_cpu(self.flags)
        ready.device = this_cpu().name if self._is_local else self.find_device()
        return ready

    @property
    def _is_local(self) -> bool:
        return self.driver.partition("://")[0] in LOCAL_DRIVERS

    @property
    def components(self) -> Sequence[Component]:
        compiler = IREE if self.target == "llvm-cpu" else iree_for(self.target)
        return [*_LOWERINGS.get(self.input_type, ()), compiler]

    def toolchain(self) -> Mapping[str, str]:
        """A GPU's driver compiles the code once more, so it is one of the tools."""
        name = f"{self.driver.partition('://')[0]}-device"
        return {name: self.device} if self.device and not self._is_local else {}

    def setup(self) -> Mapping[str, str]:
        flags, device = shlex.join(self.flags), {"device": self.device} if self.device else {}
        return {"flags": flags, "target": self.target, "driver": self.driver, **device}

    def all_flags(self, keep_f64: bool) -> list[str]:
        chosen = [
            f"--iree-hal-target-backends={self.target}",
            f"--iree-input-type={self.input_type}",
        ]
        return [*chosen, *[_KEEP_F64] * keep_f64, *self.flags]

    def command(self, file: str, keep_f64: bool, output: str) -> list[str]:
        return ["iree-compile", file, *self.all_flags(keep_f64), "-o", output]

    def compiled_by_tool(
        self, file: str, ir: IR, *flags: str, seconds: float | None = None
    ) -> tuple["subprocess.CompletedProcess[str]", bytes]:
        """How `iree-compile` ended on `ir` under that name, and what it wrote unless it failed."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, file).write_bytes(ir.content)
            command = [*self.command(file, ir.keep_f64, _OUTPUT), *flags]
            ran = self.own_tools().run(command, Path(folder), seconds)
            return ran, b"" if ran.returncode else Path(folder, _OUTPUT).read_bytes()

    def commands(self, file: str, keep_f64: bool) -> list[list[str]]:
        return [self.command(file, keep_f64, os.devnull)]

    def replay(self, recording: Recording) -> list[list[str]]:
        modules = recording.modules.items()
        compiling = [self.command(file, ir.keep_f64, binary_of(file)) for file, ir in modules]
        return [*compiling, *checking(recording, self.driver)]

    def limits(self, message: str) -> list[str]:
        sizes = re.findall(
            r"exceeded stack allocation limit of \d+ bytes.*? Got (\d+) bytes", message
        )
        # With room for the dispatches that it has not come to yet.
        most = 4 << (max(map(int, sizes), default=1) - 1).bit_length()
        stack = [f"--iree-llvmcpu-stack-allocation-limit={most}"] * bool(sizes)
        vectors = "operations with large vector sizes" in message
        return [*stack, *["--iree-llvmcpu-fail-on-large-vector=false"] * vectors]

    def bundler(self) -> IreeBundler:
        return IreeBundler(self.own_tools(), self.driver)

    def diagnose(self, recording: Recording) -> Diagnosis | None:
        from ..diagnosis.iree import diagnose  # It makes other runtimes of this kind.

        return diagnose(self, recording)
