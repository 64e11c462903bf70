"""A call as a program of one line, with the tensors that are passed to it."""

import functools
import linecache
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.operators import values
from e2e.operators.calls import CONSTANTS, LABELS, Call, Operand, mapped
from e2e.torch_internals import schemas
from e2e.torch_internals.operators import OperatorMode, describe, tensors_in

VIEWS = ("transposed", "offset", "expanded", "channels_last")
FORMS = (*VIEWS, "constant", "splat")
"""A view is taken inside the program, since backends get their arguments contiguous."""


@dataclass(frozen=True)
class Program:
    parameters: Sequence[str]
    line: str
    tensors: Sequence[Tensor]

    @property
    def source(self) -> str:
        return f"def forward({', '.join(self.parameters)}):\n    {self.line}\n"

    @property
    def types(self) -> str:
        pairs = zip(self.parameters, self.tensors, strict=True)
        return ", ".join(f"{n}: {Operand(LABELS[t.dtype], tuple(t.shape))}" for n, t in pairs)

    def function(self, file: str = "") -> Callable[..., Any]:
        """Tracebacks and diagnostics show it as the `file` of that name."""
        if file:
            linecache.cache[file] = len(self.source), None, self.source.splitlines(True), file
        names: dict[str, Any] = {**CONSTANTS, "__name__": __name__}
        exec(_compiled(self.source, file), names)
        function: Callable[..., Any] = names["forward"]
        return function


@dataclass(frozen=True)
class _Made:
    """An operand, as the expression for it. `{}` stands for the tensor that is passed."""

    expression: str
    passed: Tensor | None


def program_of(call: Call, second: bool = False) -> Program:
    """With `second`, at the larger of its dynamic sizes. It raises what eager does on the way."""
    pointwise = is_pointwise(call.function)
    if second:
        call = resized(call, {size: 2 * size + 2 - size % 2 for size in call.grown})

    def made(position: int, operand: Operand) -> _Made:
        return _made(operand, lambda each: values.filled(each, call.values, position, pointwise))

    arguments = call.with_data(made).with_operands(functools.partial(made, 0)).arguments
    if call.backward:
        arguments = _of_backward(call, mapped(arguments, _Made, lambda each: each.passed))
    return _written(call.tested, arguments)


def expression(call: Call, name_of: Callable[[Operand], str]) -> str:
    """The call on variables of some other program."""
    arguments = call.with_operands(lambda operand: _Made(name_of(operand), None)).arguments
    return _written(call.function, arguments).line.removeprefix("return ")


def resized(call: Call, sizes: Mapping[int, int]) -> Call:
    """With each dimension of one size at another, in all operands."""
    return call.with_operands(lambda o: o[tuple(sizes.get(size, size) for size in o.shape)])


@functools.cache
def is_pointwise(function: str) -> bool:
    operator = describe(schemas.overload(function))
    return operator.is_pointwise or bool(_ALSO_POINTWISE.fullmatch(function.split(".")[1]))


def is_in_place(function: str) -> bool:
    return "self" in describe(schemas.overload(function)).written


_ALSO_POINTWISE = re.compile(
    r"(_to_copy|to|copy|type_as|floor_divide|isclose|log_sigmoid|rsub|where|special_\w+|rrelu\w*"
    r"|fake_quantize_per_tensor\w+|__\w+_|selu|celu|relu6|fix|is(inf|nan|finite)|float_power)_?"
)
"""These lack PyTorch's tag."""


def _made(operand: Operand, fill: Callable[[Operand], Tensor]) -> _Made:
    shape = operand.shape
    match operand.form:
        case "transposed":
            return _Made("{}.transpose(0, -1)", fill(operand).transpose(0, -1).contiguous())
        case "channels_last":
            return _Made("{}.movedim(-1, 1)", fill(operand).movedim(1, -1).contiguous())
        case "offset":
            return _Made("{}[..., 1:-1:2]", fill(operand[(*shape[:-1], 2 * shape[-1] + 2)]))
        case "expanded":
            return _Made(f"{{}}.expand({list(shape)})", fill(operand[(*shape[:-1], 1)]))
        case "constant":
            tensor = fill(operand)
            return _Made(f"torch.tensor({tensor.tolist()}, dtype={tensor.dtype})", None)
        case "splat":
            tensor = fill(operand[2])
            return _Made(f"torch.full({shape}, {tensor[1].item()}, dtype={tensor.dtype})", None)
    return _Made("{}", fill(operand))


def _of_backward(call: Call, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments with which autograd calls it, which are sure to fit each other."""
    tensors = list(tensors_in(list(arguments.values())))
    leaves = [t for t, o in zip(tensors, call.operands, strict=True) if o.given is None]
    # Running statistics can have no gradient.
    fixed = [value for name, value in arguments.items() if name.startswith("running_")]
    leaves = [leaf.requires_grad_() for leaf in leaves if not any(leaf is f for f in fixed)]
    seen: list[dict[str, Any]] = []

    def watch(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if str(function) == call.backward:
            bound = describe(function).bind(args, kwargs)
            seen.append(mapped(bound, Tensor, lambda t: _Made("{}", _copy(t))))
        return function(*args, **kwargs)

    with torch.enable_grad():
        result = next(tensors_in(schemas.overload(call.function)(**arguments)))
    gradient = values.filled(Operand(LABELS[result.dtype], tuple(result.shape)), "plain", 9, False)
    with OperatorMode(watch):
        torch.autograd.grad(result, leaves, gradient, allow_unused=True)
    return seen[0]


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _written(function: str, arguments: Mapping[str, Any]) -> Program:
    passed: dict[str, Tensor] = {}

    def text(name: str, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(text(f'{name}{n}', item) for n, item in enumerate(value))}]"
        if not isinstance(value, _Made):
            return repr(value)
        if value.passed is not None:
            # refbackend takes no bf16 argument, which would hide all of its bf16 lowerings.
            widened = value.passed.dtype is torch.bfloat16 and not is_in_place(function)
            passed[name] = value.passed.float() if widened else value.passed
            name += ".bfloat16()" * widened
        return value.expression.format(name)

    words, by_name = [], False
    for each in schemas.parameters(function):
        by_name |= each.keyword_only or each.name not in arguments
        if each.name in arguments:
            word = text("x" if each.name == "self" else each.name, arguments[each.name])
            words.append(f"{each.name}={word}" if by_name else word)
    line = f"{'return ' * (not is_in_place(function))}torch.ops.{function}({', '.join(words)})"
    return Program(list(passed), line, list(passed.values()))


@functools.lru_cache(maxsize=64)
def _compiled(source: str, file: str) -> Any:
    return compile(source, file, "exec")
