"""The cache as one run of one case sees it."""

import contextlib
import pickle
import platform
import sys
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from e2e.authoring.workarounds import Workarounds
from e2e.cache.code import Code
from e2e.cache.store import Store, key_of
from e2e.cache.tables import table_digest

Value = TypeVar("Value")
_tables: deque[tuple[object, tuple[str, bool]]] = deque(maxlen=8)


@dataclass(frozen=True)
class Cache:
    store: Store
    code: Code
    compilers: Collection[str]
    """The packages of all backends in this process. They take no part in PyTorch's export."""


@dataclass
class Stages:
    """Without a cache, it only calls what it is given."""

    workarounds: Workarounds
    cache: Cache | None = None
    tools: Collection[str] = ()
    """The packages of this case's backend."""
    program: str = ""
    reused: list[str] = field(default_factory=list)
    """The stages that came from the cache."""
    _new: dict[str, tuple[list[str], bytes]] = field(default_factory=dict)

    def exported(
        self,
        name: str,
        table: Mapping[Any, Callable[..., Any]] | None,
        make: Callable[[], Value],
        dump: Callable[[Value], bytes],
        load: Callable[[bytes], Value],
    ) -> Value:
        """What PyTorch made of an entry, given a decomposition table."""
        if self.cache is None:
            return make()
        digest, own = ("default", True) if table is None else _table(list(table.items()))
        return self._get("export", (name, digest), () if own else self.tools, make, dump, load)

    def compiled(
        self,
        settings: object,
        make: Callable[[], Value],
        dump: Callable[[Value], bytes],
        load: Callable[[bytes], Value],
    ) -> Value:
        """What the backend's tools made of the program. `settings` is all else that went in."""
        return self._get("compile", settings, self.tools, make, dump, load)

    def keep(self) -> None:
        """Store what was made. Only a pass is worth it: a failure is always made afresh."""
        if self.cache is None or not self._new:
            return
        code = self.cache.code
        if manifest := code.digests(code.loaded().difference(self.cache.compilers)):
            for key, (help, payload) in self._new.items():
                self.cache.store.write(key, pickle.dumps((manifest, help, payload)))

    def _get(
        self,
        stage: str,
        settings: object,
        tools: Collection[str],
        make: Callable[[], Value],
        dump: Callable[[Value], bytes],
        load: Callable[[bytes], Value],
    ) -> Value:
        if self.cache is None or not (digests := self.cache.code.digests(["torch", *tools])):
            return make()
        key = key_of(stage, self.program, settings, digests, sys.version, platform.machine())
        if data := self.cache.store.read(key):
            # Which code a program calls is known only once it has run, so its entry lists it.
            manifest, help, payload = pickle.loads(data)
            if self.cache.code.digests(manifest) == manifest:
                with contextlib.suppress(Exception):  # Then it is made again.
                    value = load(payload)
                    self.reused = sorted({*self.reused, stage})
                    for kind in help:
                        self.workarounds.use(kind)
                    return value
        before = set(self.workarounds.used)
        value = make()
        with contextlib.suppress(Exception):  # PyTorch cannot save every program.
            self._new[key] = sorted(set(self.workarounds.used) - before), dump(value)
        return value


def _table(rules: list[tuple[Any, Callable[..., Any]]]) -> tuple[str, bool]:
    """Remembered in a list: hashing a thousand operators takes longer than comparing them."""
    for known, digest in _tables:
        if known == rules:
            return digest
    _tables.appendleft((rules, table_digest(dict(rules))))
    return _tables[0][1]
