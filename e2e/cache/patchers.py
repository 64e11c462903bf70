"""Which packages have put code of their own into PyTorch, where it can change any export."""

import functools
import mmap
import pickle
import sys
import types
from collections.abc import Iterator


def patchers() -> set[str]:
    """The top-level packages of all that PyTorch's modules and classes hold."""
    return {str(_origin(value)).partition(".")[0] for value in _members()}


class Scans:
    """Finding out takes as long as a small case, so a worker tells those that replace it."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, 2**20)  # A fork does not copy it.
        self._shared.write(pickle.dumps({}))
        self._asked: set[str] = set()

    def after(self, backend: str) -> set[str]:
        """What workers have found. One that starts a backend for a second time looks again."""
        known: dict[str, set[str]] = pickle.loads(self._shared)
        if backend not in known or backend in self._asked:
            known[backend] = patchers()
            self._shared.seek(0)
            self._shared.write(pickle.dumps(known))
        self._asked.add(backend)
        return set().union(*known.values())


def _members() -> Iterator[object]:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "torch":
            for value in list(getattr(module, "__dict__", {}).values()):
                yield value
                if issubclass(type(value), type) and value.__module__ == name:
                    yield from vars(value).values()


def _origin(value: object) -> object:
    """A function goes by its globals, since `functools.wraps` gives it another's module."""
    if type(value) is types.FunctionType:
        return value.__globals__.get("__name__")
    if type(value) is functools.partial:
        return _origin(value.func)
    if type(value) in (staticmethod, classmethod, types.MethodType):
        return _origin(getattr(value, "__func__", None))
    return (value if issubclass(type(value), type) else type(value)).__module__
