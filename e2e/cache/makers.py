"""What tells one backend, front or runtime from another, beyond the files of its packages."""

import functools
import hashlib
import io
import os
import pickle
import platform
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from e2e.cache.hashing import File, file_digests
from e2e.cache.store import Store

_SEPARATORS = re.compile(r"""[\s=,;:@(){}'"]+""")
_CPU_FACTS = re.compile(r"^(?:model name|flags|Features|CPU part)\s*:.*", re.MULTILINE)


def describe(maker: object, memory: Store) -> object:
    """Its class, its attributes, the files that they name, and the tools that it says it has.

    None if that cannot be told: an attribute cannot be pickled, or names a folder.
    """
    pickler = _Pickler(stream := io.BytesIO())
    try:
        pickler.dump(maker.__getstate__())
        tools = dict(getattr(maker, "toolchain", dict)())
        paths = sorted({p for text in pickler.texts for p in _paths(text) if os.path.exists(p)})  # noqa: PTH110
        if not all(Path(path).is_file() for path in paths):
            return None
        named = [File(path, Path(path).stat()) for path in paths]
        files = file_digests(named, memory, ("named", paths)) if named else {}
    except Exception:
        return None
    kind = f"{type(maker).__module__}:{type(maker).__qualname__}"
    return kind, hashlib.sha256(stream.getvalue()).hexdigest(), files, tools


@functools.cache
def host_cpu() -> list[str]:
    """A compiler may generate code for the machine that it runs on, whatever its flags say."""
    info = Path("/proc/cpuinfo")
    return sorted(set(_CPU_FACTS.findall(info.read_text()))) if info.exists() else [platform.node()]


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


def _paths(text: str) -> Iterator[str]:
    """Each part of a flag that could be a path: `--library=my lib.bc`, `--pass{spec=a.mlir}`."""
    yield from (text, text.partition("=")[2], *_SEPARATORS.split(text))
    yield text[2:] if re.match(r"-\w", text) else ""
