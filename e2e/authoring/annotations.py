"""torch-mlir's method decorators."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

Method = TypeVar("Method", bound=Callable[..., Any])
Annotation = tuple[Sequence[int], torch.dtype, bool]

_ATTRIBUTE = "_e2e_dynamic_dims"


def export(method: Method) -> Method:
    """Accepted for torch-mlir's cases. Every method that a scenario calls is compiled anyway."""
    return method


def annotate_args(annotations: Sequence[Annotation | None]) -> Callable[[Method], Method]:
    """Describe a method's parameters, `self` first. A size of -1 is compiled as dynamic.

    Static sizes and dtypes are taken from the calls themselves.
    """
    if not isinstance(annotations, list | tuple) or (annotations and annotations[0] is not None):
        raise TypeError("annotate_args takes a list whose first entry, for `self`, is None")
    dynamic = []
    for annotation in annotations[1:]:
        match annotation:
            case None:
                dynamic.append(frozenset[int]())
            case [[*sizes], _, *_]:
                dynamic.append(frozenset(dim for dim, size in enumerate(sizes) if size == -1))
            case _:
                raise TypeError(f"an annotation is None or (sizes, dtype, True), not {annotation}")

    def decorate(method: Method) -> Method:
        setattr(method, _ATTRIBUTE, tuple(dynamic))
        return method

    return decorate


def annotated_dims(method: Callable[..., Any]) -> Sequence[frozenset[int]]:
    """The dynamic dimensions of each parameter after `self`."""
    return getattr(method, _ATTRIBUTE, ())
