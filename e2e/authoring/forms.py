"""The three decorators that register cases: of a module, of a function, of a training step."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, Unpack

import torch
from torch import nn

from e2e.authoring import registry
from e2e.authoring.case import Case, Tolerance
from e2e.authoring.sizes import Dynamic
from e2e.authoring.training import OwnStep, TrainingStep
from e2e.authoring.utils import TestUtils

Function = TypeVar("Function", bound=Callable[..., Any])
Bind = Callable[[Callable[..., Any]], Callable[..., Any]]
Parts = tuple[Callable[[], nn.Module], Callable[[Any, TestUtils], object]]


class Options(TypedDict, total=False):
    """The keywords that all three decorators take (docs/cases.md)."""

    params: Mapping[str, Mapping[str, Any]]
    tier: str
    tags: Sequence[str]
    dynamic: Dynamic
    tolerance: Tolerance
    without: Sequence[str]
    check: Callable[[list[Any]], object]
    check_only: bool


def register_test_case(
    module_factory: Callable[..., nn.Module],
    timeout_seconds: float = 120,
    **options: Unpack[Options],
) -> Callable[[Function], Function]:
    """Register `f(module, tu)`, a scenario that calls the module, under the name of `f`."""
    _require_callable(module_factory=module_factory)
    return _decorator(lambda f, bind: (bind(module_factory), bind(f)), timeout_seconds, options)


def function_case(
    *calls: Callable[..., Any], timeout_seconds: float = 120, **options: Unpack[Options]
) -> Callable[[Function], Function]:
    """Register a plain function. Each of `calls` takes `tu` and gives one call's arguments."""
    if not calls:
        raise TypeError("function_case needs at least one `lambda tu: arguments`")
    for call in calls:
        _require_callable(calls=call)

    def parts(function: Callable[..., Any], bind: Bind) -> Parts:
        makers = [bind(call) for call in calls]

        def scenario(module: Any, tu: TestUtils) -> None:
            for make in makers:
                arguments = make(tu)
                module(*arguments if isinstance(arguments, tuple) else (arguments,))

        return functools.partial(FunctionModule, bind(function)), scenario

    return _decorator(parts, timeout_seconds, options)


def training_case(
    model_factory: Callable[..., nn.Module],
    *,
    loss: Callable[..., torch.Tensor] | None = None,
    optimizer: Callable[..., torch.optim.Optimizer] | None = None,
    optimizers: Callable[..., Sequence[torch.optim.Optimizer]] | None = None,
    step: Callable[..., Any] | None = None,
    schedule: Callable[..., torch.optim.lr_scheduler.LRScheduler] | None = None,
    before_step: Callable[..., object] | None = None,
    accumulate: int = 1,
    timeout_seconds: float = 120,
    **options: Unpack[Options],
) -> Callable[[Function], Function]:
    """Register `f(step, tu)`, a scenario that calls `step(*inputs, target)` for each batch.

    In place of `loss` and `optimizer` it takes `optimizers(model)`, which makes a list, and a
    `step(model, optimizers, *batch)` of your own.
    """
    if step or optimizers:
        if loss or optimizer or schedule or before_step or accumulate != 1:
            raise TypeError(
                "with `step`, training_case takes `optimizers` and no other of the loop"
            )
        _require_callable(model_factory=model_factory, optimizers=optimizers, step=step)
        assert optimizers and step

        def own_parts(scenario: Callable[..., Any], bind: Bind) -> Parts:
            model, rest = bind(model_factory), (bind(optimizers), bind(step))
            return lambda: OwnStep(model(), *rest), bind(scenario)

        return _decorator(own_parts, timeout_seconds, options)
    _require_callable(model_factory=model_factory, loss=loss, optimizer=optimizer)
    assert loss and optimizer
    optional = {"schedule": schedule, "before_step": before_step}
    _require_callable(**{name: hook for name, hook in optional.items() if hook is not None})
    if not isinstance(accumulate, int) or accumulate < 1:
        raise ValueError("accumulate is the number of batches for each step: 1 or more")

    def parts(scenario: Callable[..., Any], bind: Bind) -> Parts:
        model, criterion, make_optimizer = bind(model_factory), bind(loss), bind(optimizer)
        hooks = [bind(hook) if hook else None for hook in (schedule, before_step)]

        def factory() -> nn.Module:
            return TrainingStep(model(), criterion, make_optimizer, hooks[0], hooks[1], accumulate)

        return factory, bind(scenario)

    return _decorator(parts, timeout_seconds, options)


class FunctionModule(nn.Module):
    """A module without state whose `forward` is the function, parameter names and all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _decorator(
    parts: Callable[[Callable[..., Any], Bind], Parts], timeout_seconds: float, options: Options
) -> Callable[[Function], Function]:
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        raise TypeError(f"no option is called {unknown[0]!r}: {', '.join(Options.__annotations__)}")
    rest: dict[str, Any] = dict(options)
    params = rest.pop("params", {"": {}})
    entries = params.values() if isinstance(params, Mapping) else ()
    if not entries or not all(isinstance(values, Mapping) for values in entries):
        raise TypeError("params maps each name suffix to a dict of keyword arguments")

    def decorate(function: Function) -> Function:
        for suffix, values in params.items():
            name = f"{function.__name__}_{suffix}" if suffix else function.__name__
            unused = set(values)
            factory, scenario = parts(function, functools.partial(_bind, values, unused))
            if unused:
                raise TypeError(f"{name}: no function of the case takes {min(unused)!r}")
            registry.add(Case(name, factory, scenario, function, timeout_seconds, **rest))
        return function

    return decorate


def _bind(
    values: Mapping[str, Any], unused: set[str], function: Callable[..., Any]
) -> Callable[..., Any]:
    """Give `function` those of `values` that it names, or all of them if it takes `**kwargs`."""
    if not values or isinstance(function, nn.Module):
        return function
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # A builtin without a signature.
        return function
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    taken = {name: value for name, value in values.items() if takes_all or name in parameters}
    unused -= set(taken)
    return functools.partial(function, **taken)


def _require_callable(**arguments: object) -> None:
    for name, argument in arguments.items():
        if name.endswith("_factory") and isinstance(argument, nn.Module):
            raise TypeError(f"{name} must make a new module each time: pass a class or a lambda")
        if not callable(argument):
            raise TypeError(f"{name} must be callable, not {type(argument).__name__}")
