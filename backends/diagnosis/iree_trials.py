"""Compiling and running a recording with IREE's tools, under further flags."""

import copy
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from e2e import Recording

from ..runtimes.iree_base import IreeBase
from .values import is_wrong

_SECONDS, _RUN_SECONDS = 120, 20


@dataclass(frozen=True)
class Trial:
    ending: str
    """`right`, `wrong`, `stops` while it runs, or is `refused`."""
    compiler_said: str = ""
    runtime_said: str = ""
    value: Any = None
    """The one that is checked."""


@dataclass(frozen=True)
class Trials:
    runtime: IreeBase
    recording: Recording

    def on(self, target: str, flags: Sequence[str]) -> "Trials":
        runtime = copy.copy(self.runtime)
        runtime.target, runtime.flags, runtime.driver = target, list(flags), "local-sync"
        return replace(self, runtime=runtime)

    def compiled(self, file: str, *flags: str) -> tuple[bytes | None, str]:
        """What the compiler wrote, if it did, and what it said."""
        ir = self.recording.modules[file]
        ran, output = self.runtime.compiled_by_tool(file, ir, *flags, seconds=_SECONDS)
        return None if ran.returncode else output, ran.stderr

    def run(self, *flags: str) -> Trial:
        binaries, said = {}, ""
        for file in self.recording.modules:
            binary, said = self.compiled(file, *flags)
            if binary is None:
                return Trial("refused", said)
            binaries[file] = binary
        return replace(self.of_binaries(binaries), compiler_said=said)

    def of_binaries(self, binaries: dict[str, bytes], **variables: str) -> Trial:
        with tempfile.TemporaryDirectory() as scratch:
            recording = replace(self.recording, folder=Path(scratch))
            left, ran = self.runtime.bundler().run(recording, binaries, _RUN_SECONDS, **variables)
        said = "".join(each.stderr for each in ran)
        if ran[-1].returncode:
            return Trial("stops", runtime_said=said)
        for call, (results, arguments) in zip(recording.calls, left, strict=True):
            if is_wrong(call, values := [*results, *arguments]):
                return Trial("wrong", runtime_said=said, value=values[min(call.expected)])
        return Trial("right", runtime_said=said)
