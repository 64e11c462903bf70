"""Calls of ATen operators, as the importer receives them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch.ao.quantization.fx._decomposed  # noqa: F401  It defines the quantised operators.
from torch import Tensor

from e2e.torch_internals import trees
from e2e.torch_internals.schemas import overload

_LARGEST = 10**7


@dataclass(frozen=True)
class Call:
    operator: str
    """As in `aten.add.Tensor`."""
    arguments: Mapping[str, Any]
    """All that the schema has, by name."""

    @classmethod
    def of(cls, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> "Call":
        schema = function._schema.arguments
        defaults = {each.name: each.default_value for each in schema}
        given = dict(zip(defaults, args, strict=False))
        return cls(str(function), {**defaults, **given, **kwargs})

    def having(self, /, **arguments: Any) -> "Call":
        return replace(self, arguments={**self.arguments, **arguments})

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Call":
        leaves, structure = trees.flatten(dict(self.arguments))
        changed = [change(leaf) if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        return replace(self, arguments=trees.unflatten(changed, structure))

    @property
    def tensors(self) -> list[Tensor]:
        leaves = trees.flatten(dict(self.arguments))[0]
        return [leaf for leaf in leaves if isinstance(leaf, Tensor)]

    def run(self) -> Any:
        """A relative may stand in for the operator, so arguments go by position."""
        pairs = list(zip(schema_of(self.operator), self.arguments.values(), strict=True))
        args = [value for each, value in pairs if not each.kwarg_only]
        kwargs = {each.name: value for each, value in pairs if each.kwarg_only}
        function = overload(self.operator)
        if "device" in kwargs and function(*args, **kwargs | {"device": "meta"}).numel() > _LARGEST:
            raise MemoryError("a changed number asks for a vast tensor")
        return function(*args, **kwargs)

    def __str__(self) -> str:
        def text(value: Any) -> str:
            if isinstance(value, Tensor):
                return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
            return f"[{', '.join(map(text, value))}]" if isinstance(value, list) else str(value)

        listed = ", ".join(f"{name}={text(value)}" for name, value in self.arguments.items())
        return f"{self.operator}({listed})"


@functools.cache
def schema_of(operator: str) -> list[Any]:
    return list(overload(operator)._schema.arguments)
