"""Dynamic sizes as a case declares them: free, or as a `torch.export.Dim` or a multiple of one."""

from collections.abc import Mapping, Sequence
from typing import Any

from e2e.errors import InvalidCase
from e2e.torch_internals import tracing

Dynamic = Sequence[int] | Mapping[int, Any]
Declared = Mapping[int, Any]
"""For each dynamic dimension its `Dim`, or None if export is to find out what it may be."""


def declared(dynamic: Dynamic) -> Declared:
    if isinstance(dynamic, list | tuple) and all(isinstance(dim, int) for dim in dynamic):
        return dict.fromkeys(dynamic)
    if not isinstance(dynamic, Mapping) or not all(
        isinstance(dim, int) and is_dynamic(size) for dim, size in dynamic.items()
    ):
        raise TypeError("dynamic takes a list of int, or a dict from int to a torch.export.Dim")
    return {dim: size if tracing.is_named_dim(size) else None for dim, size in dynamic.items()}


def is_dynamic(size: Any) -> bool:
    return tracing.is_dim(size) or bool(size == -1)


def is_fixed(size: int, dim: Any) -> bool:
    """PyTorch takes a size of 0 or 1 for a constant, and so too such a number of blocks."""
    _, factor, offset = tracing.linear_form(dim)
    return size <= max(factor + offset, 1)


def solve(shapes: Mapping[str, tuple[Sequence[int], Declared]]) -> dict[str, int]:
    """The value of each named `Dim` in one call, whose arguments must be as they were declared."""
    roots: dict[str, tuple[int, str]] = {}
    for name, (shape, dims) in shapes.items():
        for dim, size in dims.items():
            if size is None:
                continue
            root, factor, offset = tracing.linear_form(size)
            value, rest = divmod(shape[dim] - offset, factor)
            said = f"dimension {dim} of `{name}` is {shape[dim]}, but is declared {size.__name__}"
            if rest:
                raise InvalidCase(said)
            if not root.min <= value <= root.max:
                raise InvalidCase(f"{said}, with {root.__name__} from {root.min} to {root.max}")
            other, where = roots.setdefault(root.__name__, (value, name))
            if other != value:
                raise InvalidCase(f"{said}, and `{where}` has {root.__name__} = {other}")
    return {root: value for root, (value, _) in roots.items()}
