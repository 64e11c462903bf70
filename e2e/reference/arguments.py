"""A call's arguments as a flat list of tensors, with all else needed to make the call again."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from e2e.authoring.annotations import annotated_dims
from e2e.reference.values import replica, storage_of
from e2e.torch_internals import eager, trees


@dataclass(frozen=True)
class Source:
    """A tensor that is passed in: an argument, or the base that several arguments share."""

    name: str
    value: Tensor
    dynamic: tuple[int, ...]


@dataclass(frozen=True)
class Use:
    """Where one tensor argument comes from."""

    name: str
    source: int
    view: Callable[[Tensor], Tensor] | None = None
    geometry: Hashable = None


@dataclass(frozen=True)
class Arguments:
    structure: trees.TreeSpec
    leaves: Sequence[Any]
    """A `Use` for each tensor; anything else is a constant of the compiled code."""
    sources: Sequence[Source]

    @property
    def uses(self) -> list[Use]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Use)]

    @property
    def aliased(self) -> bool:
        return len(self.uses) > len(self.sources)

    def fresh(self) -> list[Tensor]:
        """New copies of the sources, as they were before the call."""
        return [replica(source.value) for source in self.sources]

    def spread(self, sources: Sequence[Tensor]) -> list[Tensor]:
        """The tensor arguments, sharing memory as they did in eager."""
        return [u.view(sources[u.source]) if u.view else sources[u.source] for u in self.uses]

    def bind(self, tensors: Sequence[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The `args` and `kwargs` that hold these tensor arguments."""
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(leaf, Use) else leaf for leaf in self.leaves]
        args, kwargs = trees.unflatten(leaves, self.structure)
        return args, kwargs


def capture(
    method: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    dynamic: Sequence[int],
    share: bool,
) -> tuple[Arguments, list[Tensor]]:
    """Record the arguments as they are now, and return the live tensor behind each source.

    With `share`, arguments that overlap in memory become views of one source.
    """
    leaves, structure = trees.flatten((args, dict(kwargs)))
    described = _describe(method, args, kwargs)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, leaf in enumerate(leaves):
        if isinstance(leaf, Tensor):
            storage = storage_of(leaf) if share else None
            groups[storage or (index,)].append(index)

    sources: list[Source] = []
    live: list[Tensor] = []
    for members in groups.values():
        tensors = [leaves[index] for index in members]
        name, annotated = described[members[0]]
        base, views = _common_base(tensors)
        dims = tuple(dim for dim in range(base.dim()) if dim in annotated or dim in dynamic)
        if any(views):
            name, dims = f"base({', '.join(described[index][0] for index in members)})", ()
        for index, tensor, view in zip(members, tensors, views, strict=True):
            leaves[index] = Use(described[index][0], len(live), view, view and _geometry(tensor))
        sources.append(Source(name, replica(base), dims))
        live.append(base)
    return Arguments(structure, leaves, sources), live


def _describe(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> list[tuple[str, frozenset[int]]]:
    """The name and the annotated dynamic dimensions of each leaf."""
    parameters = inspect.signature(method).parameters.values()
    named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    names += [f"{rest}[{index}]" for index in range(len(args) - len(names))]
    dims = annotated_dims(method)
    annotated = dict(zip(named, dims, strict=False)) | dict(zip(names, dims, strict=False))
    return [
        (name + path, annotated.get(name, frozenset()))
        for name, value in [*zip(names, args, strict=False), *kwargs.items()]
        for path in trees.leaf_paths(value)
    ]


def _common_base(
    tensors: Sequence[Tensor],
) -> tuple[Tensor, Sequence[Callable[[Tensor], Tensor] | None]]:
    first = tensors[0]
    if all(_geometry(tensor) == _geometry(first) for tensor in tensors):
        return first, [None] * len(tensors)
    base = eager.view_base(first)
    if all(eager.view_base(tensor) is base for tensor in tensors):
        return base, [None if t is base else eager.view_maker(t) for t in tensors]
    # They share memory without being views of one tensor, as after `detach()`.
    length = first.untyped_storage().nbytes() // first.element_size()
    return first.detach().as_strided([length], [1], 0), [_strided(t) for t in tensors]


def _strided(view: Tensor) -> Callable[[Tensor], Tensor]:
    shape, strides, offset = view.shape, view.stride(), view.storage_offset()
    return lambda flat: flat.as_strided(shape, strides, offset)


def _geometry(tensor: Tensor) -> Hashable:
    if storage_of(tensor) is None:
        return None
    return tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
