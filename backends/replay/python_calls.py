"""Recorded calls as a few lines of Python, for a runtime that has no tool to make them."""

import re
import textwrap
from typing import Any

import numpy as np

from e2e import Recording

from ..arrays import to_array

_NAME, _VALUES = "run.py", "values.npz"
_MOST_SPELT_OUT = 24
_CHECK = """
def check(name, actual, expected, rtol, atol):
    actual = np.asarray(actual)
    if actual.itemsize == expected.itemsize and expected.dtype.kind in "uV":
        actual = actual.view(expected.dtype)  # MLIR has no sign, and NumPy no bf16.
    if (actual.shape, actual.dtype) == (expected.shape, expected.dtype):
        close = np.isclose(actual.astype(complex), expected.astype(complex), rtol, atol, True)
        if (actual == expected if expected.dtype.kind in "biu" else close).all():
            return
    raise SystemExit(f"[FAILED] {name}\\nexpected: {expected!r}\\nactual: {actual!r}")
"""


def write_calls(recording: Recording, loading: str) -> list[str]:
    """The command. `loading` finds `file` and `function` defined, and leaves `run(arrays)`."""
    stored: dict[str, Any] = {}
    functions = dict.fromkeys((call.function, call.file) for call in recording.calls)
    lines = [f"{function} = load({file!r}, {function!r})" for function, file in functions]
    for number, call in enumerate(recording.calls, 1):
        arguments = ", ".join(_expression(each, stored) for each in call.arguments)
        lines.append(f"call{number} = sum({call.function}([{arguments}]), [])")
        for position, check in call.expected.items():
            wanted = f"{_expression(to_array(check.value), stored)}, {check.rtol}, {check.atol}"
            lines.append(f"check({check.name!r}, call{number}[{position}], {wanted})")
    if stored:
        np.savez(recording.folder / _VALUES, allow_pickle=False, **stored)
        lines.insert(0, f"values = np.load({_VALUES!r})")
    body = "\n".join(lines)
    statement = r"(?m)^(?:import|from) .*\n"
    imports = {"import numpy as np\n", *re.findall(statement, loading)}
    imports |= {"import ml_dtypes\n"} if "ml_dtypes" in body else set()
    loader = textwrap.indent(f"{re.sub(statement, '', loading).strip()}\nreturn run", "    ")
    head = "".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    text = f"{head}\n\ndef load(file, function):\n{loader}\n\n{_CHECK}\n\n{body}\n"
    (recording.folder / _NAME).write_text(re.sub(r"\n\n+(?= )", "\n\n", text), "utf-8")
    return ["python3", _NAME]


def _expression(value: Any, stored: dict[str, Any]) -> str:
    if isinstance(value, tuple):
        return f"call{value[0] + 1}[{value[1]}].copy()"
    if value.dtype.kind == "V":
        return f"{_expression(value.view(np.uint16), stored)}.view(ml_dtypes.bfloat16)"
    if 0 < value.size <= _MOST_SPELT_OUT and value.dtype.kind != "c":
        items = np.array2string(value, 10**6, separator=", ", floatmode="unique")
        items = re.sub(r"(nan|inf)", r"np.\1", " ".join(items.split()))
        return f"np.array({items}, {value.dtype.name!r})"
    stored[name := f"value{len(stored) + 1}"] = value
    return f"values[{name!r}]"
