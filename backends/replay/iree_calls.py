"""Recorded calls as processes of `iree-run-module`.

That tool makes one call, and does not show what it wrote into its arguments. So a second module,
the caller, makes all calls and returns what they left. It is in IREE's VM dialect and is compiled
apart, so that no optimisation sees both, and the module under test stays as it is.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from e2e import IR, Recording

Source = tuple[int, int]
"""A call, and a position among its results and then its arguments."""

VIEW = "!view"
_DTYPES: Mapping[str, Any] = {
    "i1": np.dtype(bool),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"i{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"ui{8 * size}": np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    **{f"cf{8 * size}": np.dtype(f"c{size}") for size in (8, 16)},
}
_TYPE = re.compile(
    r"tensor<(?:\[(?P<list>[^\]]*)\],|(?P<sizes>(?:[\d?]+x)*))(?P<element>\w+(?:<\w+>)?)>"
    r"|\b(?P<number>int|float|bool|index|[if]\d+)\b"
)
# Random numbers come from a seed that the module keeps.
_KEEPS_STATE = re.compile(rb"private mutable|is_mutable|aten\.(bernoulli|uniform|rand|normal)")
_NUMBERS = {"int": "i64", "float": "f64", "bool": "i32", "i1": "i32", "index": "i32"}
_COMPLEX = {"complex<f32>": "cf64", "complex<f64>": "cf128"}


def type_of(array: Any, with_sign: bool = False) -> str:
    """As in `2x4xi8`. The integers that compiled code makes have no sign."""
    signless = array.dtype.kind == "u" and not with_sign
    dtype = np.dtype(f"i{array.itemsize}") if signless else array.dtype
    element = next((name for name, each in _DTYPES.items() if each == dtype), None)
    if element is None:
        raise ValueError(f"IREE's tools are not given values of {array.dtype}")
    return "x".join([*map(str, array.shape), element])


def shape_and_dtype(text: str) -> tuple[list[int], Any]:
    *sizes, element = text.split("x")
    return list(map(int, sizes)), _DTYPES[element.removeprefix("s")]


def result_types(ir: IR, function: str) -> list[tuple[str, str]]:
    """Of each result, its type in the VM, and that of its values as in `2x?xf32`."""
    name = function.encode()
    at = re.search(rb'func(?: \w+)? @%b\(|sym_name = "%b"' % (name, name), ir.content)
    if at is None:
        raise ValueError(f"IREE's tools need IR as text, with a function {function}")
    start, end = ir.content.rfind(b"\n", 0, at.start()) + 1, ir.content.find(b"\n", at.start())
    found = []
    for each in _TYPE.finditer(ir.content[start:end].decode().partition(") ->")[2]):
        if number := _NUMBERS.get(each["number"], each["number"]):
            number = "f32" if number == "f64" and not ir.keep_f64 else number
            found.append((number, number))
        else:
            sizes = re.findall(r"[\d?]+", each["list"] or each["sizes"] or "")
            element = _COMPLEX.get(each["element"], re.sub("^[su]i", "i", each["element"]))
            found.append((VIEW, "x".join([*sizes, element])))
    return found[: ir.functions[function]]


@dataclass(frozen=True)
class Process:
    """Calls of one module, none of which takes a result of another."""

    recording: Recording
    numbers: Sequence[int]

    @property
    def file(self) -> str:
        return self.recording.calls[self.numbers[0]].file

    @property
    def handed_on(self) -> list[Source]:
        """The results that later processes take."""
        taken = (each for call in self.recording.calls for each in call.arguments)
        return sorted({t for t in taken if isinstance(t, tuple) and t[0] in self.numbers})

    def values(self, number: int) -> list[tuple[str, str]]:
        """The name and the type, in the caller, of each result and then each argument of a call."""
        results = enumerate(self._results(number))
        arguments = range(len(self.recording.calls[number].arguments))
        return [
            *((f"%call{number + 1}#{position}", kind) for position, (kind, _) in results),
            *((f"%call{number + 1}_arg{position}", VIEW) for position in arguments),
        ]

    def caller(self, returned: Sequence[Source]) -> str:
        """A module whose `main` takes all arguments of all calls."""
        module = re.search(rb"^module @(\w+)", self.recording.modules[self.file].content, re.M)
        imports, parameters, body = {}, [], []
        for number in self.numbers:
            name = f"@{module[1].decode() if module else 'module'}"
            name += f".{self.recording.calls[number].function}"
            count, values = len(self._results(number)), self.values(number)
            given, types = _listed(values[count:])
            results = _listed(values[:count])[1]
            declared = ", ".join(f"%arg{n}: {VIEW}" for n in range(len(values) - count))
            imports[name] = f"  vm.import private {name}({declared}) -> ({results})"
            parameters += [": ".join(value) for value in values[count:]]
            bound = f"%call{number + 1}:{count} = " * bool(count)
            body.append(f"    {bound}vm.call {name}({given}) : ({types}) -> ({results})")
        names, types = _listed([self.values(number)[position] for number, position in returned])
        lines = [
            f"{VIEW} = !vm.ref<!hal.buffer_view>",
            "vm.module @calls {",
            *imports.values(),
            f"  vm.func @main({', '.join(parameters)}) -> ({types}) {{",
            *body,
            f"    vm.return {names} : {types}" if returned else "    vm.return",
            "  }",
            "  vm.export @main",
            "}",
        ]
        return "\n".join(lines) + "\n"

    def loading(self, driver: str) -> list[str]:
        """The command, as far as the module under test. Its weights are written to the folder."""
        words = ["iree-run-module", f"--device={driver}"]
        if weights := self.recording.modules[self.file].weights:
            name = f"{Path(self.file).stem}.safetensors"
            _write_weights(self.recording.folder / name, weights)
            words.append(f"--parameters=model={name}")
        return [*words, f"--module={binary_of(self.file)}"]

    def inputs(self, spelt: Callable[[Any], str]) -> list[str]:
        def value(argument: Any) -> str:
            if not isinstance(argument, tuple):
                return spelt(argument)
            return f"{self._results(argument[0])[argument[1]][1]}=@{file_of(argument)}"

        calls = (self.recording.calls[number] for number in self.numbers)
        return [f"--input={value(argument)}" for call in calls for argument in call.arguments]

    def _results(self, number: int) -> list[tuple[str, str]]:
        call = self.recording.calls[number]
        return result_types(self.recording.modules[call.file], call.function)


def processes(recording: Recording) -> list[Process]:
    """A result is handed on in a file, so that a write to the argument cannot reach it."""
    groups: list[list[int]] = []
    for number, call in enumerate(recording.calls):
        taken = {each[0] for each in call.arguments if isinstance(each, tuple)}
        last = groups[-1] if groups else []
        if last and recording.calls[last[0]].file == call.file and taken.isdisjoint(last):
            last.append(number)
            continue
        again = any(earlier.file == call.file for earlier in recording.calls[:number])
        if again and _KEEPS_STATE.search(recording.modules[call.file].content):
            raise ValueError(f"{call.file} keeps state, which one process cannot hand to the next")
        groups.append([number])
    return [Process(recording, group) for group in groups]


def binary_of(file: str) -> str:
    return f"{file.partition('.')[0]}.vmfb"


def file_of(source: Source) -> str:
    return f"call{source[0] + 1}_result{source[1]}.bin"


def _listed(values: Sequence[tuple[str, str]]) -> tuple[str, str]:
    return ", ".join(name for name, _ in values), ", ".join(kind for _, kind in values)


def _write_weights(path: Path, weights: Mapping[str, Any]) -> None:
    """In the format of safetensors, as plain bytes."""
    ends = np.cumsum([array.nbytes for array in weights.values()]).tolist()
    header = {
        name: {"dtype": "U8", "shape": [array.nbytes], "data_offsets": [end - array.nbytes, end]}
        for (name, array), end in zip(weights.items(), ends, strict=True)
    }
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % 64)
    with path.open("wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        for array in weights.values():
            stream.write(array.tobytes())
