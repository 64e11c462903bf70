"""IREE as its two programs, `iree-compile` and `iree-run-module`, without its Python bindings."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from e2e import IR, Component, Recording

from ..arrays import Call
from ..replay.iree_values import Left
from ..replay.tools import Tools
from .iree_base import IreeBase

_SOURCE = "module.mlir"
_NOTHING = IR(b"func.func @nothing() {\n  return\n}\n", {"nothing": 0})
_AFTER_FAILURE = [
    *("--mlir-print-ir-after-failure", "--mlir-print-debuginfo", "--mlir-print-local-scope"),
    "--mlir-elide-elementsattrs-if-larger=16",
]


@dataclass(frozen=True)
class _Compiled:
    ir: IR
    binary: bytes

    def __reduce__(self) -> Any:
        raise TypeError("the cache would not notice that the tools have been built again")


class IreeTools(IreeBase):
    """A process cannot wait for the next call, so it is for fronts that pass the state in."""

    settings = (*IreeBase.settings, "tools")
    loads_weights = False
    tools = ""

    def own_tools(self) -> Tools:
        return Tools((self.tools, f"{self.tools}/tools") if self.tools else ())

    @property
    def programs(self) -> Mapping[str, Path]:  # type: ignore[override]
        return {name: self.own_tools().find(name) for name in ("iree-compile", "iree-run-module")}

    @property
    def components(self) -> Sequence[Component]:
        """They may be of another build than the IREE that other backends import."""
        own = super().components
        return [replace(each, name=f"{each.name} in the tools", based_on=each) for each in own]

    def toolchain(self) -> Mapping[str, str]:
        said = self.own_tools().run(["iree-compile", "--version"], Path.cwd()).stdout
        release = re.search(r"compiler version (\d[\w.]*)", said)
        return {**super().toolchain(), **({"iree-compile": release[1]} if release else {})}

    def try_flags(self) -> None:
        ran, _ = self.compiled_by_tool(_SOURCE, _NOTHING)
        if ran.returncode:
            raise ValueError(f"iree-compile fails on an empty function: {_first_line(ran)}")

    def opened(self) -> Self:
        ready = super().opened()
        with tempfile.TemporaryDirectory() as folder:
            calls = [Recording.Call(_SOURCE, "nothing", [])]
            recording = Recording(Path(folder), {_SOURCE: _NOTHING}, calls)
            _, binary = self.compiled_by_tool(_SOURCE, _NOTHING)
            _, (ran,) = self.bundler().run(recording, {_SOURCE: binary})
        if ran.returncode:
            raise RuntimeError(f"iree-run-module fails on an empty function: {_first_line(ran)}")
        return ready

    def find_device(self) -> str:
        bundler = self.bundler()
        if name := bundler.device(bundler.tools.run(bundler.device_command, Path.cwd()).stdout):
            return name
        raise RuntimeError(f"there is no device for the driver {self.driver}")

    def compile(self, ir: IR) -> _Compiled:
        ran, binary = self.compiled_by_tool(_SOURCE, ir)
        if _has_failed(ran):
            error = RuntimeError("Compilation failed: See diagnostics")
            vars(error)["failed_ir"] = lambda: self._left_by_the_failed_pass(ir)
            raise error
        return _Compiled(replace(ir, module=None), binary)

    def load(self, compiled: _Compiled) -> Call:
        calls: list[Recording.Call] = []
        last: list[bytes] = []

        def call(name: str, arrays: list[Any]) -> Left:
            """The call before is made again first. If it then gives something else, all are."""
            calls.append(Recording.Call(_SOURCE, name, [array.copy() for array in arrays]))
            left = self._made(compiled, calls[-2:])
            if len(calls) > 2 and _digests(left[0]) != last:
                left = self._made(compiled, calls)
            last[:] = _digests(left[-1])
            return left[-1]

        return call

    def _made(self, compiled: _Compiled, calls: Sequence[Recording.Call]) -> list[Left]:
        with tempfile.TemporaryDirectory() as folder:
            recording = Recording(Path(folder), {_SOURCE: compiled.ir}, calls)
            left, (ran,) = self.bundler().run(recording, {_SOURCE: compiled.binary})
        if _has_failed(ran):
            raise self.bundler().error(ran.stderr)
        return left

    def _left_by_the_failed_pass(self, ir: IR) -> str:
        ran, _ = self.compiled_by_tool(_SOURCE, ir, *_AFTER_FAILURE)
        return ran.stderr.partition("IR Dump After")[2]


def _digests(left: Left) -> list[bytes]:
    return [hashlib.sha256(np.asarray(value).tobytes()).digest() for value in left[0]]


def _has_failed(ran: "subprocess.CompletedProcess[str]") -> bool:
    """A tool's crash becomes this process's, which is how the harness knows one."""
    print(ran.stderr, end="", file=sys.stderr, flush=True)
    if ran.returncode < 0:
        os.kill(os.getpid(), -ran.returncode)
    return bool(ran.returncode)


def _first_line(ran: "subprocess.CompletedProcess[str]") -> str:
    return next(filter(None, ran.stderr.splitlines()), f"exit status {ran.returncode}")
