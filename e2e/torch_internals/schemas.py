"""Operators by name, their parameters, and what PyTorch can decompose them into."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    """Such as `Tensor`, `int`, `number`, `bool`, `str` or `ScalarType`; of a list, its items'."""
    is_list: bool
    optional: bool
    keyword_only: bool
    has_default: bool
    default: Any


@functools.cache
def overload(name: str) -> Any:
    """The operator called as in `aten.add.Tensor`. An `AttributeError` if there is none."""
    if name.startswith("torchvision."):
        importlib.import_module("torchvision")
    return functools.reduce(getattr, name.split("."), torch.ops)


def operator_of(name: object) -> str:
    """`aten.add`, of `aten.add.Tensor`."""
    return ".".join(str(name).split(".")[:2])


@functools.cache
def parameters(name: str) -> Sequence[Parameter]:
    found = []
    for each in overload(name)._schema.arguments:
        text = str(each.real_type)
        kind = text.rstrip("]").rpartition("[")[2].replace("SymInt", "int")
        shape = "List[" in text, text.startswith("Optional"), each.kwarg_only
        found.append(
            Parameter(each.name, kind, *shape, each.has_default_value(), each.default_value)
        )
    return found


@functools.cache
def is_composite(function: Any) -> bool:
    """Whether PyTorch itself runs it as other operators."""
    with contextlib.suppress(AttributeError, RuntimeError):
        return torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), _COMPOSITE)
    return False


def has_kernel(function: Any) -> bool:
    """False for an overload that only TorchScript has."""
    return torch._C._dispatch_has_kernel(function.name())


def decomposition(function: Any) -> Callable[..., Any] | None:
    """What may stand for it by the time a compiler gets the program, if anything."""
    rules: Mapping[Any, Callable[..., Any]] = torch._decomp.decomposition_table
    return function.decompose if is_composite(function) else rules.get(function)


def run_as_composed(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Run a composite operator as eager does, where `decomposition` may give export's way."""
    return function._op_dk(_COMPOSITE, *args, **kwargs)


def seeing_composites() -> contextlib.AbstractContextManager[Any]:
    """An `OperatorMode` inside sees `linear`, and not the `addmm` that PyTorch runs it as."""
    keys = torch._C.DispatchKey
    autograd = [keys.AutogradFunctionality, keys.AutogradOther, keys.AutogradNestedTensor]
    guard: contextlib.AbstractContextManager[Any] = torch._C._ExcludeDispatchKeyGuard(
        functools.reduce(lambda a, b: a | b, map(torch._C.DispatchKeySet, autograd))
    )
    return guard


_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
