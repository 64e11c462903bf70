"""The cache as one run of one case sees it."""

import contextlib
import pickle
import platform
import sys
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from e2e import machine
from e2e.authoring import registry
from e2e.authoring.neighbours import NEIGHBOURS
from e2e.authoring.workarounds import Workarounds
from e2e.cache import dependencies, distributions, makers
from e2e.cache.code import Code
from e2e.cache.environment import Environment
from e2e.cache.patchers import Scans, patchers
from e2e.cache.store import Store, key_of
from e2e.cache.tables import table_digest

Value = TypeVar("Value")
_tables: deque[tuple[object, tuple[str, bool]]] = deque(maxlen=8)


@dataclass(frozen=True)
class Cache:
    store: Store
    code: Code
    compilers: Collection[str]
    """The packages of all backends in this process. Each counts only for the stages that use it."""
    environment: Environment = field(default_factory=Environment)
    _patchers: dict[object, set[str]] = field(default_factory=dict)
    _scans: Scans = field(default_factory=Scans)

    def patching(self, backend: object) -> set[str]:
        """The compilers and packages of cases that count for every stage, as they patch PyTorch."""
        files = {home for home in registry.REGISTERED_IN.values() if not home.startswith("e2e.")}
        now = id(backend), len(files), NEIGHBOURS.entered
        if now not in self._patchers:
            cases = {module.partition(".")[0] for module in files}
            described = None if files else makers.describe(backend)
            found = self._scans.after(key_of(described)) if described else patchers()
            self._patchers[now] = found & {*self.compilers, *cases} - {"e2e"}
        return self._patchers[now]


def compiler_packages(maker: object) -> set[str]:
    """The top-level packages, other than torch, that a backend or a part says that it loads."""
    modules = getattr(maker, "packages", {}).values()
    return {module.partition(".")[0] for module in modules} - {"torch"}


@dataclass
class Stages:
    """Without a cache, it only calls what it is given."""

    workarounds: Workarounds
    cache: Cache | None = None
    backend: object = None
    case: str = ""
    program: str = ""
    reused: list[str] = field(default_factory=list)
    """The stages that came from the cache."""
    _asked: Counter[str] = field(default_factory=Counter)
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
        tools = () if own else self._tools(self.cache, self.backend)
        return self._get(self.cache, "export", (name, digest), tools, make, dump, load)

    def made_by(self, maker: object, stage: str, key: object, make: Callable[[], Value]) -> Value:
        """What a backend, or a part of one, made of the program."""
        if self.cache is None or not (described := makers.describe(maker)):
            return make()
        # A compiler may generate code for the machine that it runs on, whatever its flags say.
        settings = key_of(stage, described, key, machine.cpu_facts() if stage == "compile" else "")
        self._asked[settings] += 1  # Two requests with one key are still for two things.
        tools = self._tools(self.cache, maker)
        numbered = settings, self._asked[settings]
        value: Value = self._get(
            self.cache, stage, numbered, tools, make, pickle.dumps, pickle.loads
        )
        return value

    def keep(self) -> None:
        """Store what was made. Only a pass is worth it: a failure is always made afresh."""
        if self.cache is None or not self._new:
            return
        if manifest := dependencies.manifest(self.cache.code, self.case, self.cache.compilers):
            for key, (workarounds, payload) in self._new.items():
                self.cache.store.write(key, pickle.dumps((manifest, workarounds, payload)))

    @staticmethod
    def _tools(cache: Cache, maker: object) -> set[str]:
        """One that names no package may be using any of those that others name."""
        own = {kind.__module__.partition(".")[0] for kind in type(maker).__mro__}
        return (compiler_packages(maker) or set(cache.compilers)) | (own & set(cache.compilers))

    def _get(
        self,
        cache: Cache,
        stage: str,
        settings: object,
        tools: Collection[str],
        make: Callable[[], Value],
        dump: Callable[[Value], bytes],
        load: Callable[[bytes], Value],
    ) -> Value:
        if not (digests := cache.code.digests({"torch", *tools, *cache.patching(self.backend)})):
            return make()
        host = (
            sys.version,
            platform.machine(),
            distributions.installed(),
            cache.environment.digest(),
        )
        key = key_of(stage, self.program, settings, digests, host, cache.store.scope)
        if data := cache.store.read(key):
            # Which code a program calls is known only once it has run, so its entry lists it.
            manifest, workarounds, payload = pickle.loads(data)
            if cache.code.unchanged(manifest):
                with contextlib.suppress(Exception):  # Then it is made again.
                    value = load(payload)
                    self.reused = sorted({*self.reused, stage})
                    for kind in workarounds:
                        self.workarounds.use(kind)
                    return value
        before = set(self.workarounds.used)
        value = make()
        with contextlib.suppress(Exception):  # Not everything can be saved.
            self._new[key] = sorted(set(self.workarounds.used) - before), dump(value)
        return value


def _table(rules: list[tuple[Any, Callable[..., Any]]]) -> tuple[str, bool]:
    """Remembered in a list: hashing a thousand operators takes longer than comparing them."""
    for known, digest in _tables:
        if known == rules:
            return digest
    _tables.appendleft((rules, table_digest(dict(rules))))
    return _tables[0][1]
