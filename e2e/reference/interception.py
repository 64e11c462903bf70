"""Catching each call that a scenario makes to its module's code, however it reached the module."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

from torch import Tensor, nn

from e2e.errors import InvalidCase
from e2e.torch_internals import eager
from e2e.torch_internals.functions import FunctionMode

Record = Callable[[str, tuple[Any, ...], dict[str, Any]], Any]
"""Makes a call, given its dotted path. That of a module is the module's own path."""

# What every module or container has is the scenario's business: `to`, `parameters`, `items`.
_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)
_COMMON = frozenset(dir(nn.Module)) - {"forward"}


class Interception(FunctionMode):
    """Hands calls to `record`, and refuses any other operation that the module's code runs."""

    def __init__(
        self,
        modules: Mapping[str, nn.Module],
        objects: Collection[Any],
        record: Record,
        scenario: Callable[..., Any],
    ) -> None:
        """`objects` are the plain ones that the modules hold."""
        super().__init__()
        self._paths = {id(module): path for path, module in reversed([*modules.items()])}
        self._classes = {type(module) for module in modules.values()}
        self._owners = {id(each): each for each in (*modules.values(), *objects)}
        self._record = record
        self._scenario = getattr(scenario, "__code__", None)  # It may be written inside the class.
        self._inside = False
        self.decoding = False
        """Whether transformers' `generate` is running, which is the scenario's loop of calls."""

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        originals = {kind: (kind.__call__, kind.__getattribute__) for kind in self._classes}
        with contextlib.ExitStack() as stack:
            for kind, (call, get) in originals.items():
                stack.enter_context(mock.patch.object(kind, "__call__", self._caller(call)))
                stack.enter_context(mock.patch.object(kind, "__getattribute__", self._getter(get)))
            with self:
                yield

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) and result else result
        computed = isinstance(first, Tensor) and getattr(func, "__name__", "") != "__get__"
        if computed and not (self._inside or self.decoding) and (method := self._running_method()):
            raise InvalidCase(
                f"the scenario runs `{method}` in a way that cannot be recorded; "
                "call a method of the module itself, which returns its results"
            )
        return result

    def _call(self, path: str, /, *args: Any, **kwargs: Any) -> Any:
        outer, self._inside = self._inside, True
        try:
            with eager.set_aside(self):  # It has nothing to refuse inside, and would cost time.
                return self._record(path, args, kwargs)
        finally:
            self._inside = outer

    def _decode(self, generate: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.decoding = True
        try:
            return generate(*args, **kwargs)
        finally:
            self.decoding = False

    def _caller(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if self._inside or id(module) not in self._paths:
                return original(module, *args, **kwargs)
            return self._call(self._paths[id(module)], *args, **kwargs)

        return call

    def _getter(self, original: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
        def get(module: nn.Module, name: str) -> Any:
            if self._inside:
                return original(module, name)
            if name == "__setstate__":  # It is being made as a copy, which is not compiled.
                self._owners[id(module)] = module
            if id(module) not in self._paths or _is_common(module, name):
                return original(module, name)
            if self.decoding and name != "forward":
                return original(module, name)
            if name == "generate" and _generates(module):
                return functools.partial(self._decode, original(module, name))
            own = self._paths[id(module)]
            path = own if name == "forward" else f"{own}.{name}".lstrip(".")
            if isinstance(inspect.getattr_static(type(module), name, None), property):
                return self._call(path)
            value = original(module, name)
            if isinstance(value, nn.Module | type) or not callable(value):
                return value

            def call(*args: Any, **kwargs: Any) -> Any:
                # The scenario may hand it back to the module, as an argument or a hook.
                return (value if self._inside else functools.partial(self._call, path))(
                    *args, **kwargs
                )

            return functools.update_wrapper(call, value)

        return get

    def _running_method(self) -> str | None:
        """The outermost method of the module, or of an object in it, that is on the stack."""
        method = None
        frame: types.FrameType | None = inspect.currentframe()
        while frame := frame and frame.f_back:
            code = frame.f_code
            if code.co_argcount and "." in code.co_qualname and code is not self._scenario:
                owner = frame.f_locals.get(code.co_varnames[0])
                home = code.co_qualname.split(".")[-2]
                own = id(owner) in self._owners and home in [
                    k.__name__ for k in type(owner).__mro__
                ]
                if own and not code.co_name.endswith("call_impl"):
                    common = _is_common(owner, code.co_name) and code.co_name != "__call__"
                    method = None if common else f"{home}.{code.co_name}"
        return method


def _generates(module: nn.Module) -> bool:
    return any(kind.__name__ == "GenerationMixin" for kind in type(module).__mro__)


def _is_common(module: Any, name: str) -> bool:
    if name in _COMMON:
        return True
    kind = type(module)
    own = inspect.getattr_static(kind, name, None)
    inherited = any(inspect.getattr_static(base, name, base) is own for base in _CONTAINERS)
    return name != "forward" and inherited and issubclass(kind, _CONTAINERS)
