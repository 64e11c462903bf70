"""What an operator's schema and tags say of it, and a mode that sees each operator that runs."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.torch_internals.eager import DispatchMode
from e2e.torch_internals.functions import Handler

_UNTAGGED = {
    *("gelu", "mish", "hardswish", "log_sigmoid_forward", "log_sigmoid_backward"),
    *("elu_backward", "hardswish_backward", "mish_backward", "softplus_backward"),
}
"""Pointwise functions that lack PyTorch's tag, at least in their in-place form."""


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    name: str
    """Without namespace and overload, and without the underscore of an in-place form."""
    parameters: Sequence[str] = ()
    written: Sequence[str] = ()
    """The parameters that it writes to."""
    is_view: bool = False
    is_pointwise: bool = False
    is_seeded: bool = False
    """Whether it may draw random numbers."""

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.parameters, args, strict=False)), **kwargs}

    def targets(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        """The tensors that this call writes to."""
        bound = self.bind(args, kwargs) if self.written else {}
        if bound.get("training") is False:
            return []
        return list(tensors_in([bound.get(name) for name in self.written]))


class OperatorMode(DispatchMode):
    """Sees each ATen operator, of a backward pass too. Give it a handler, or override `run`."""

    supports_higher_order_operators = True

    def __init__(self, handle: Handler | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handle = handle

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._handle:
            return self._handle(func, args, kwargs or {})
        return self.run(describe(func), args, kwargs or {})

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        raise NotImplementedError


@functools.cache
def describe(function: Any) -> Operator:
    if (schema := getattr(function, "_schema", None)) is None:
        return Operator(function, function.__name__)
    name = schema.name.partition("::")[2].removeprefix("_foreach_").removesuffix("_")
    aliased = [each for each in schema.arguments if each.alias_info]
    written = [each.name for each in aliased if each.alias_info.is_write]
    if name == "native_batch_norm":  # Its schema keeps quiet about these.
        written += ["running_mean", "running_var"]
    tags = {tag.name for tag in function.tags}
    return Operator(
        function,
        name,
        [each.name for each in schema.arguments],
        [] if "inplace_view" in tags else written,
        "inplace_view" in tags or (bool(aliased) and not written),
        "pointwise" in tags or name in _UNTAGGED or schema.name.startswith("aten::_foreach_"),
        "nondeterministic_seeded" in tags,
    )


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Of an operator's arguments or results."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def control_flow_kind(function: Any) -> str | None:
    """`cond` or `while_loop`, if it is the operator behind either."""
    kind = getattr(torch._ops, "HigherOrderOperator", ())
    name = function.name() if isinstance(function, kind) else None
    return name if name in ("cond", "while_loop") else None
