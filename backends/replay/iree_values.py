"""Having `iree-run-module` write down all that recorded calls leave, and reading that back."""

import functools
import json
import math
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from e2e import Recording

from ..runtimes.iree_targets import chosen_device
from .iree_calls import VIEW, binary_of, file_of, processes, shape_and_dtype
from .iree_checks import stored
from .tools import Tools

_INDEX = "calls.json"
_HEADER = re.compile(r"^((?:\d+x)*[a-z]+\d\w*)=", re.MULTILINE)

Left = tuple[list[Any], list[Any]]
"""The results of a call, and its arguments as it left them."""


@dataclass(frozen=True)
class IreeBundler:
    tools: Tools
    driver: str

    @property
    def device_command(self) -> list[str]:
        return ["iree-run-module", f"--dump_devices={self.driver.partition('://')[0]}"]

    def device(self, printed: str) -> str:
        devices = re.findall(r"^# --device=\w+://(.*)\n#\s+(.+)", printed, re.MULTILINE)
        return "" if self.driver.startswith("local-") else chosen_device(self.driver, devices)

    def write(self, recording: Recording, compiled: Mapping[str, bytes]) -> list[list[str]]:
        """Each value is returned twice: to be written to a file, and to have its type printed."""
        folder, commands, index = recording.folder, [], []
        for file, binary in compiled.items():
            (folder / binary_of(file)).write_bytes(binary)
        for step, process in enumerate(processes(recording), 1):
            values = {number: process.values(number) for number in process.numbers}
            every = [(n, position) for n, own in values.items() for position in range(len(own))]
            caller = _compiled(self.tools, process.caller([*every, *every, *process.handed_on]))
            (folder / f"calls_{step}.vmfb").write_bytes(caller)
            outputs = [f"{'+' if n else '@'}values_{step}.out" for n in range(len(every))]
            outputs += ["-"] * len(every) + [f"@{file_of(each)}" for each in process.handed_on]
            commands.append(
                [
                    *process.loading(self.driver),
                    *(f"--module=calls_{step}.vmfb", "--function=main"),
                    *process.inputs(lambda array: stored(array, folder, with_sign=True)),
                    *(f"--output={output}" for output in outputs),
                    "--output_max_element_count=0",
                ]
            )
            counts = {n: len(recording.calls[n].arguments) for n in values}
            index.append([[[k == VIEW for _, k in own], counts[n]] for n, own in values.items()])
        (folder / _INDEX).write_text(json.dumps(index), "utf-8")
        return commands

    def error(self, complaint: str) -> Exception:
        """As IREE's Python bindings have it, so that the signature is the same."""
        first = next(filter(None, complaint.splitlines()), "it says nothing")
        first = first.strip().removesuffix(" while calling import;")  # That of the caller.
        kind = ValueError if "INVALID_ARGUMENT" in first else RuntimeError
        return kind(f"Error invoking function: {first}")

    def read(self, folder: Path, printed: Sequence[str]) -> list[Left]:
        found = []
        index = json.loads((folder / _INDEX).read_bytes())
        for step, (calls, text) in enumerate(zip(index, printed, strict=False), 1):
            count = sum(len(views) for views, _ in calls)
            arrays = iter(_arrays(folder / f"values_{step}.out", _HEADER.findall(text), count))
            for views, arguments in calls:
                values = [next(arrays) if is_view else next(arrays).item() for is_view in views]
                found.append((values[: len(views) - arguments], values[len(views) - arguments :]))
        return found

    def run(
        self,
        recording: Recording,
        compiled: Mapping[str, bytes],
        seconds: float | None = None,
        **variables: str,
    ) -> tuple[list[Left], list["subprocess.CompletedProcess[str]"]]:
        """Here and now. The last process is the first that has failed, if any has."""
        ran = []
        for command in self.write(recording, compiled):
            ran.append(self.tools.run(command, recording.folder, seconds, **variables))
            if ran[-1].returncode:
                break
        printed = [each.stdout for each in ran if not each.returncode]
        return self.read(recording.folder, printed), ran


def _arrays(path: Path, types: Sequence[str], count: int) -> list[Any]:
    data = np.fromfile(path, np.uint8) if count else np.empty(0, np.uint8)
    layouts = list(map(shape_and_dtype, types))
    ends = np.cumsum([0, *(math.prod(shape) * dtype.itemsize for shape, dtype in layouts)])
    if (len(layouts), ends[-1]) != (count, data.size):
        raise OSError(f"{path}, or what was printed with it, is cut short or has been changed")
    parts = zip(layouts, ends, ends[1:], strict=False)
    return [
        data[start:end].copy().view(dtype).reshape(shape) for (shape, dtype), start, end in parts
    ]


@functools.lru_cache(maxsize=32)
def _compiled(tools: Tools, caller: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "calls.mlir").write_text(caller, "utf-8")
        command = ["iree-compile", "--compile-mode=vm", "calls.mlir", "-o", "calls.vmfb"]
        if (ran := tools.run(command, Path(scratch))).returncode:
            raise OSError(f"iree-compile refuses the module that makes the calls: {ran.stderr}")
        return Path(scratch, "calls.vmfb").read_bytes()
