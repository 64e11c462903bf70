"""torch-mlir's method decorators."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from e2e.authoring.sizes import Declared, declared, is_declaration

Method = TypeVar("Method", bound=Callable[..., Any])
Annotation = tuple[Sequence[Any], torch.dtype, bool]

_ATTRIBUTE = "_e2e_dynamic_dims"


def export(method: Method) -> Method:
    """Accepted for torch-mlir's cases. Every method that a scenario calls is compiled anyway."""
    return method


def annotate_args(annotations: Sequence[Annotation | None]) -> Callable[[Method], Method]:
    """Describe a method's parameters, `self` first. A size of -1, or a `Dim`, is dynamic.

    Static sizes and dtypes are taken from the calls themselves.
    """
    if not isinstance(annotations, list | tuple) or (annotations and annotations[0] is not None):
        raise TypeError("annotate_args takes a list whose first entry, for `self`, is None")
    dynamic: list[Declared] = []
    for annotation in annotations[1:]:
        match annotation:
            case None:
                dynamic.append({})
            case [[*sizes], _, *_]:
                dynamic.append(declared({d: s for d, s in enumerate(sizes) if is_declaration(s)}))
            case _:
                raise TypeError(f"an annotation is None or (sizes, dtype, True), not {annotation}")

    def decorate(method: Method) -> Method:
        parameters = inspect.signature(method).parameters.values()
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            # A plain function has no `self`, and takes the annotations after the first.
            count = sum(parameter.name != "self" for parameter in parameters)
            for number, dims in enumerate(dynamic[count:], count + 1):
                if dims:
                    raise TypeError(f"{method.__name__} has no parameter for annotation {number}")
        setattr(method, _ATTRIBUTE, tuple(dynamic))
        return method

    return decorate


def annotated_dims(method: Callable[..., Any]) -> Sequence[Declared]:
    """The dynamic dimensions of each parameter after `self`."""
    return getattr(method, _ATTRIBUTE, ())
