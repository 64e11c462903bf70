"""A call's arguments as a flat list of tensors, with all else needed to make the call again."""

import contextlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from e2e.authoring import sizes
from e2e.authoring.annotations import annotated_dims
from e2e.errors import InvalidCase
from e2e.reference.contents import Contents, Opens
from e2e.reference.values import replica, storage_of
from e2e.torch_internals import eager


@dataclass(frozen=True)
class Source:
    """A tensor that is passed in: an argument, or the base that several arguments share."""

    name: str
    value: Tensor
    dynamic: sizes.Declared


@dataclass(frozen=True)
class Use:
    """Where one tensor argument comes from."""

    name: str
    source: int
    view: Callable[[Tensor], Tensor] | None = None
    geometry: Hashable = None


@dataclass(frozen=True)
class Arguments:
    layout: Contents
    """All that is no tensor is a constant of the compiled code."""
    names: Sequence[str]
    """Of the layout's roots."""
    keywords: Sequence[str]
    """The last of those names."""
    uses: Sequence[Use]
    sources: Sequence[Source]
    ranks: Mapping[str, tuple[int, sizes.Declared]]
    """For each parameter that holds tensors, their highest rank and what it is annotated with."""

    @property
    def aliased(self) -> bool:
        return len(self.uses) > len(self.sources)

    def fresh(self) -> list[Tensor]:
        """New copies of the sources, as they were before the call."""
        return [replica(source.value) for source in self.sources]

    def spread(self, sources: Sequence[Tensor]) -> list[Tensor]:
        """The tensor arguments, sharing memory as they did in eager."""
        return [u.view(sources[u.source]) if u.view else sources[u.source] for u in self.uses]

    @contextlib.contextmanager
    def bound(self, tensors: Sequence[Tensor]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
        """The `args` and `kwargs` as they were before the call, holding these tensor arguments."""
        named = {use.name: tensor for use, tensor in zip(self.uses, tensors, strict=True)}
        with self.layout.filled(named) as roots:
            count = len(roots) - len(self.keywords)
            yield roots[:count], dict(zip(self.keywords, roots[count:], strict=True))


class Given:
    """The live arguments of a call that is about to be made."""

    def __init__(
        self,
        method: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        opens: Opens,
    ) -> None:
        self.names, self._annotated = _describe(method, len(args), list(kwargs))
        self._roots = list(zip(self.names, [*args, *kwargs.values()], strict=True))
        self._keywords, self._opens = list(kwargs), opens
        self.contents = self.now()

    def now(self) -> Contents:
        return Contents(self._roots, self._opens, copied=True)

    def capture(self, dynamic: sizes.Dynamic, share: bool) -> tuple[Arguments, list[Tensor]]:
        """Record the arguments as they are now, and return the live tensor behind each source.

        With `share`, arguments that overlap in memory become views of one source.
        """
        layout = self.now()
        tensors = {name: v for name, v in layout.values().items() if isinstance(v, Tensor)}
        layout.release()
        groups: dict[Hashable, list[str]] = defaultdict(list)
        for name, tensor in tensors.items():
            groups[(share and storage_of(tensor)) or name].append(name)

        uses: dict[str, Use] = {}
        sources: list[Source] = []
        live: list[Tensor] = []
        for members in groups.values():
            name = members[0]
            annotated = self._annotated[layout.paths[name][0]]
            base, views = _common_base([tensors[member] for member in members])
            dims = sizes.of_tensor(name, base.dim(), sizes.declared(dynamic), annotated)
            if any(views):
                name, dims = f"base({', '.join(members)})", {}
            for member, view in zip(members, views, strict=True):
                uses[member] = Use(member, len(live), view, view and _geometry(tensors[member]))
            sources.append(Source(name, replica(base), dims))
            live.append(base)
        sizes.solve({source.name: (source.value.shape, source.dynamic) for source in sources})
        ordered = [uses[name] for name in tensors]
        ranks = {
            self.names[root]: (tensors[name].dim(), self._annotated[root])
            for name in sorted(tensors, key=lambda name: tensors[name].dim())
            for root in layout.paths[name][:1]
        }
        return Arguments(layout, self.names, self._keywords, ordered, sources, ranks), live


def check_dimensions(dynamic: sizes.Dynamic, calls: Sequence[tuple[str, Arguments]]) -> None:
    """A declared dimension must exist in some call, or the case is quietly a static one."""
    ranks: dict[tuple[str, str], int] = defaultdict(int)
    annotations = {}
    for method, arguments in calls:
        for name, (rank, annotated) in arguments.ranks.items():
            ranks[method, name] = max(ranks[method, name], rank)
            annotations[method, name] = annotated
    for dim in sizes.declared(dynamic):
        if not sizes.exists(dim, max(ranks.values(), default=0)):
            raise InvalidCase(f"`dynamic` names dimension {dim}, which no tensor argument has")
    for (method, name), annotated in annotations.items():
        for dim in annotated:
            # Some of torch-mlir's cases annotate a scalar as `[-1]`. It is one value either way.
            if not sizes.exists(dim, max(ranks[method, name], 1)):
                raise InvalidCase(f"`{name}` has no dimension {dim}, which is annotated as dynamic")


def _describe(
    method: Callable[..., Any], count: int, keywords: Sequence[str]
) -> tuple[list[str], list[sizes.Declared]]:
    """The name and the annotated dynamic dimensions of each argument."""
    try:
        parameters = list(inspect.signature(method).parameters.values())
    except ValueError:  # A builtin without a signature.
        parameters = []
    named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    names += [f"{rest}[{index}]" for index in range(count - len(names))]
    dims = annotated_dims(method)
    annotated = dict(zip(named, dims, strict=False)) | dict(zip(names, dims, strict=False))
    names = [*names[:count], *keywords]
    return names, [annotated.get(name, {}) for name in names]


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
