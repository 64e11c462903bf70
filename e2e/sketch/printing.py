"""A sketch as Python source: a module with its calls, and a case file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from e2e.files import replacing, write_text
from e2e.sketch import literals, syntax
from e2e.sketch.records import Call, Method, Sketch

DATA_FILE = "tensors.npz"
_WIDTH = 100


class Printer:
    """Prints one sketch. `stored` gathers the tensors that the text reads from `data_file`."""

    def __init__(self, sketch: Sketch, data_file: str = DATA_FILE) -> None:
        self.sketch, self._data_file = sketch, data_file
        self.stored: dict[str, NDArray[Any]] = {}
        self._state = {n: literals.tensor(h.data, self.stored) for n, h in sketch.state.items()}
        self.calls = [(call.method, self._arguments(call)) for call in sketch.calls]
        """Each call's method, and the expressions for its arguments."""

    def write(self, file: Path, name: str, summary: str) -> None:
        """The case file, and beside it the tensors that it reads."""
        write_text(file, self.case(name, summary))
        if self.stored:
            with replacing(file.with_name(self._data_file)) as draft:
                np.savez(draft, allow_pickle=False, **self.stored)

    def uses(self, name: str) -> bool:
        """Whether the steps use `F` or `aten`."""
        return any(syntax.mentions(step.code, name) for step in self.sketch.steps)

    def module(self, name: str, *, annotated: bool = False) -> str:
        blocks = []
        if self._state:
            declared = [f"{name.removeprefix(syntax.STATE)}: Tensor" for name in self._state]
            lines = ["super().__init__()", *map(self._holding, self._state)]
            blocks += [declared, ["def __init__(self) -> None:", *_indented(lines)]]
        blocks += [self._function(m, m, ["self"], annotated) for m in self.sketch.methods]
        body = "\n\n".join("\n".join(_indented(block)) for block in blocks)
        return f"class {name}(nn.Module):\n{body}"

    def calls_on(self, module: str, indent: int = 0) -> list[str]:
        """The lines that make the calls, on a variable of that name."""
        return [
            line
            for method, arguments in self.calls
            for line in _wrapped(f"{module}.{method}".removesuffix(".forward"), arguments, indent)
        ]

    def case(
        self,
        name: str,
        summary: str,
        *,
        arguments: str = "",
        options: Sequence[str] = (),
        setup: Sequence[str] = (),
    ) -> str:
        """A case file. All texts are ours: `name` is an identifier, and `summary` one line.

        For a function without calls of its own, `arguments` is an expression for those of one.
        `options` are further ones of the decorator, and the lines of `setup` follow the imports.
        """
        options = [*self._options(), *options]
        docstring = f'"""{summary}"""'
        if self._state or len(self.sketch.methods) > 1:
            lines = [
                self.module(f"{name}Module", annotated=True),
                "\n",
                *_wrapped("@register_test_case", [f"{name}Module", *options]),
                f"def {name}(module: Any, tu: TestUtils) -> None:",
                *_indented([docstring, *self.calls_on("module", 4)]),
            ]
        else:
            (key,) = self.sketch.methods
            calls = [each for _, each in self.calls] or [[arguments]]
            lines = _wrapped("@function_case", [*map(_maker, calls), *options])
            lines += self._function(key, name, [], True, docstring)
        body = "\n".join(lines)
        head = self._head(body, [*self.constants(), *setup])
        return f'"""A case written by e2e."""\n\n{head}\n\n\n{body}\n'

    def _options(self) -> list[str]:
        options = []
        if self.sketch.without:
            options.append(f"without={_quoted(repr(list(map(str, self.sketch.without))))}")
        if self.sketch.tolerance:
            rtol, atol = self.sketch.tolerance
            options.append(f'tolerance=Tolerance({rtol=}, {atol=}, reason="as in the original")')
        return options

    def _head(self, body: str, setup: Sequence[str]) -> str:
        api = ["TestUtils", "Tolerance", "annotate_args", "function_case", "register_test_case"]
        api = [name for name in api if re.search(rf"[@=]{name}\(|: {name}\)", body)]
        names = ["Tensor"] * (": Tensor" in body) + ["nn"] * ("(nn.Module)" in body)
        groups = [
            ["from pathlib import Path"] * ("Path(" in "".join([body, *setup]))
            + ["from typing import Any"],
            ["import numpy as np"] * bool(self.stored)
            + ["import torch"] * ("torch." in body or self.uses("aten"))
            + [f"from torch import {', '.join(names)}"] * bool(names)
            + ["from torch.nn import functional as F"] * self.uses("F"),
            [f"from e2e import {', '.join(api)}"],
            setup,
        ]
        return "\n\n".join("\n".join(group) for group in groups if group)

    def constants(self) -> list[str]:
        load = f'STORED = np.load(Path(__file__).with_name("{self._data_file}"))'
        return [load] * bool(self.stored) + ["aten = torch.ops.aten"] * self.uses("aten")

    def _function(
        self, key: str, name: str, first: Sequence[str], annotated: bool, docstring: str = ""
    ) -> list[str]:
        method = self.sketch.methods[key]
        parameters = [*first, *(f"{parameter}: Tensor" for parameter in method.parameters)]
        lines = self._annotation(key, 4 * len(first)) if annotated else []
        lines += _wrapped(f"def {name}", parameters, 4 * len(first), " -> Any:")
        return lines + _indented([docstring] * bool(docstring) + statements(method))

    def _annotation(self, key: str, indent: int) -> list[str]:
        method = self.sketch.methods[key]
        if not any(method.dynamic.get(parameter) for parameter in method.parameters):
            return []
        arguments = next(call.arguments for call in self.sketch.calls if call.method == key)
        items = ["None"]
        for parameter in method.parameters:
            data, dims = arguments[parameter], method.dynamic.get(parameter, ())
            sizes = [-1 if dim in dims else size for dim, size in enumerate(data.shape)]
            items.append(f"({sizes}, torch.{data.dtype}, True)")
        return _wrapped("@annotate_args", [f"[{', '.join(items)}]"], indent)

    def _holding(self, name: str) -> str:
        value = self._state[name]
        return {
            "buffer": f'self.register_buffer("{name.removeprefix(syntax.STATE)}", {value})',
            "parameter": f"{name} = nn.Parameter({value}, requires_grad=False)",
            "attribute": f"{name} = {value}",
        }[self.sketch.state[name].kind]

    def _arguments(self, call: Call) -> list[str]:
        parameters = self.sketch.methods[call.method].parameters
        return [literals.tensor(call.arguments[name], self.stored) for name in parameters]


def statements(method: Method) -> list[str]:
    returned = [f"return {', '.join(method.results)}"] * bool(method.results)
    return [_quoted(line) for line in (*(step.code for step in method.steps), *returned)]


def _wrapped(head: str, items: Sequence[str], indent: int = 0, tail: str = "") -> list[str]:
    """`head(items)tail` on one line, or else with an item on each."""
    line = f"{head}({', '.join(items)}){tail}"
    if indent + len(line) <= _WIDTH and "\n" not in line:
        return [line]
    return [
        f"{head}(",
        *_indented("".join(f"{item},\n" for item in items).splitlines()),
        f"){tail}",
    ]


def _maker(arguments: Sequence[str]) -> str:
    if len(arguments) == 1:
        return f"lambda tu: {arguments[0]}"
    return "\n".join(_wrapped("lambda tu: ", arguments, 5))


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _quoted(code: str) -> str:
    """With the double quotes that formatters prefer, where that is surely the same code."""
    return code if '"' in code or "\\" in code else code.replace("'", '"')
