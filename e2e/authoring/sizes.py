"""Dynamic sizes as a case declares them: free, or as a `torch.export.Dim` or a multiple of one."""

from collections.abc import Mapping, Sequence
from typing import Any

from e2e.errors import InvalidCase
from e2e.torch_internals import tracing

Dynamic = Sequence[int] | Mapping[int, Any]
Declared = Mapping[int, Any]
"""For each dynamic dimension its `Dim`, or None if export is to find out what it may be."""


def declared(dynamic: Dynamic) -> Declared:
    if isinstance(dynamic, list | tuple) and all(map(_is_index, dynamic)):
        return dict.fromkeys(dynamic)
    if not isinstance(dynamic, Mapping) or not all(
        _is_index(dim) and is_declaration(size) for dim, size in dynamic.items()
    ):
        raise TypeError("dynamic takes a list of int, or a dict from int to a torch.export.Dim")
    sizes = {dim: size for dim, size in dynamic.items() if not tracing.is_static_hint(size)}
    if any(map(tracing.is_bounded_hint, sizes.values())):
        raise TypeError('a dynamic size with a range needs a name, as in Dim("n", max=64)')
    return {dim: size if tracing.is_named_dim(size) else None for dim, size in sizes.items()}


def _is_index(dim: object) -> bool:
    return isinstance(dim, int) and not isinstance(dim, bool)


def is_declaration(size: Any) -> bool:
    return tracing.is_dim(size) or bool(size == -1)


def exists(dim: int, rank: int) -> bool:
    return -rank <= dim < rank


def of_tensor(name: str, rank: int, *declarations: Declared) -> Declared:
    """What they say of the dimensions that one tensor has, counted from the first."""
    dims: dict[int, Any] = {}
    for dim, size in (item for each in declarations for item in each.items()):
        if not exists(dim, rank):
            continue
        earlier = dims.get(dim % rank)
        if earlier and size and _spelled(earlier) != _spelled(size):
            both = f"{_spelled(earlier)} and {_spelled(size)}"
            raise InvalidCase(f"dimension {dim % rank} of `{name}` is declared both {both}")
        dims[dim % rank] = size or earlier
    return dict(sorted(dims.items()))


def _spelled(dim: Any) -> str:
    return f"{dim.__name__} (from {dim.min} to {dim.max})"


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
