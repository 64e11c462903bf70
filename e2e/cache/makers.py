"""What tells one backend, front or runtime from another, beyond the files of its packages."""

import hashlib
import io
import pickle
import sys
from pathlib import Path, PurePath

from e2e.cache.named import Named, existing


def describe(maker: object) -> object:
    """Its class, its attributes, the files that they name, and the tools that it says it has.

    None if that cannot be told: an attribute cannot be pickled, or names a folder or too much.
    """
    pickler = _Pickler(stream := io.BytesIO())
    try:
        pickler.dump(maker.__getstate__())
        tools = dict(getattr(maker, "toolchain", dict)())
    except Exception:
        return None
    named = Named().follow(pickler.texts)
    if not named.complete or not all(Path(path).is_file() for path in existing(pickler.texts)):
        return None
    files = named.states, Named().follow(_loose_modules(maker)).states
    kind = f"{type(maker).__module__}:{type(maker).__qualname__}"
    return kind, hashlib.sha256(stream.getvalue()).hexdigest(), files, tools


class _Pickler(pickle.Pickler):
    """Gathers the strings and paths among the values that it is given."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.texts: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        if not isinstance(value, str | PurePath):
            return None
        self.texts.add(str(value))
        return repr(value)


def _loose_modules(maker: object) -> list[str]:
    """The files of its classes that are in no package. Their data lies wherever they say."""
    modules = (sys.modules.get(kind.__module__) for kind in type(maker).__mro__)
    return [
        file
        for module in modules
        if (file := getattr(module, "__file__", None))
        and not getattr(module, "__package__", "")
        and getattr(module, "__name__", "") not in sys.stdlib_module_names
    ]
