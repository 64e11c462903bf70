"""Recorded calls as commands for a reader, which `iree-run-module` checks itself."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from e2e import Recording

from ..arrays import to_array
from .iree_calls import VIEW, Process, Source, file_of, processes, type_of

_MOST_SPELT_OUT = 24


def checking(recording: Recording, driver: str) -> list[list[str]]:
    """They follow those that compile the recording's files."""
    every = processes(recording)
    names = [f"calls_{n + 1}" for n in range(len(every))] if len(every) > 1 else ["calls"]
    pairs = zip(every, names, strict=False)
    return [command for process, name in pairs for command in _commands(process, name, driver)]


def stored(array: Any, folder: Path, with_sign: bool = False) -> str:
    """An array as the value of a flag, with its elements in a file."""
    data = array.tobytes()
    name = f"{type_of(array)}_{hashlib.sha256(data).hexdigest()[:12]}.bin"
    (folder / name).write_bytes(data)
    return f"{type_of(array, with_sign)}=@{name}"


def spelt(array: Any, folder: Path) -> str:
    """With the elements in the flag, if they are few and are sure to be read as they are."""
    if not 0 < array.size <= _MOST_SPELT_OUT or array.dtype.kind in "bc":
        return stored(array, folder)
    if array.dtype.kind in "iu":
        values = array.view(f"i{array.itemsize}")
    else:
        values = array.astype(np.float64 if array.itemsize == 8 else np.float32)
        if ((values != 0) & (abs(values) < (1e-4 if array.itemsize == 2 else 1e-37))).any():
            return stored(array, folder)
    return f"{type_of(array)}={' '.join(str(v).removesuffix('.0') for v in values.flat)}"


def tolerances(checks: Sequence[Recording.Expected]) -> list[str]:
    """The tool has one for each dtype. Releases up to 3.11 have none that is relative."""
    atols: dict[str, float] = {}
    for check in (each for each in checks if each.value.is_floating_point()):
        element = type_of(to_array(check.value)).rpartition("x")[2]
        atols[element] = max(atols.get(element, 0), check.atol)
    rtol = max((check.rtol for check in checks), default=0)
    relative = [f"--expected_rtol={rtol:g}"] * bool(rtol or "f64" in atols)
    return [*(f"--expected_{kind}_threshold={atol:g}" for kind, atol in atols.items()), *relative]


def _commands(process: Process, name: str, driver: str) -> Iterator[list[str]]:
    folder, calls, first = process.recording.folder, process.recording.calls, process.numbers[0]
    checks = {
        (number, position): check
        for number in process.numbers
        for position, check in calls[number].expected.items()
        if process.values(number)[position][1] == VIEW
    }
    handed_on, command = process.handed_on, process.loading(driver)
    own = process.values(first)[: -len(calls[first].arguments) or None]
    returned: list[Source] = [(first, position) for position in range(len(own))]
    plain = len(process.numbers) == 1 and all(kind == VIEW for _, kind in own)
    if plain and checks.keys() <= set(returned):
        command.append(f"--function={calls[first].function}")
    else:
        returned = sorted({*checks, *handed_on})
        notes = [
            f"// result[{n}] is {checks[s].name}\n" for n, s in enumerate(returned) if s in checks
        ]
        (folder / f"{name}.mlir").write_text("".join(notes) + process.caller(returned), "utf-8")
        yield ["iree-compile", "--compile-mode=vm", f"{name}.mlir", "-o", f"{name}.vmfb"]
        command += [f"--module={name}.vmfb", "--function=main"]
    command += process.inputs(lambda array: spelt(array, folder))
    if handed_on:  # The tool either writes results or checks them.
        yield [*command, *(f"--output={f'@{file_of(s)}' * (s in handed_on)}" for s in returned)]
    if checks:
        values = [
            spelt(to_array(checks[s].value), folder) if s in checks else "(ignored)"
            for s in returned
        ]
        expecting = [f"--expected_output={value}" for value in values]
        yield [*command, *expecting, *tolerances(list(checks.values()))]
    elif not handed_on:
        yield command
