"""The child of the fork server: it answers the supervisor's requests until it is killed."""

import contextlib
import faulthandler
import functools
import gc
import os
import pkgutil
import traceback
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch

from e2e.authoring.case import Case
from e2e.authoring.workarounds import Workaround
from e2e.backend.description import Description, describe
from e2e.backend.discovery import BackendRef
from e2e.cache.stages import Cache
from e2e.errors import UserError
from e2e.isolation import loading, reach
from e2e.isolation.listing import CaseInfo, Packed, Wanted, Way
from e2e.isolation.output import read_output
from e2e.isolation.pack import Pack
from e2e.isolation.runner import run_case
from e2e.isolation.skipping import skip_reason
from e2e.isolation.stage_file import StageFile
from e2e.reference.calls import Trace
from e2e.reference.trace import record
from e2e.results.records import Result
from e2e.torch_internals import fast_decomposition


def serve(connection: Connection, log: Path, cache: Cache | None) -> None:
    """Each request is a method's name and its arguments; each reply is a kind and a value."""
    faulthandler.enable(all_threads=False)
    worker = _Worker(log, cache)
    while True:
        method, *arguments = connection.recv()
        try:
            connection.send(("done", getattr(worker, method)(*arguments)))
        except BaseException as error:  # pytest's outcomes are no `Exception`.
            if reason := skip_reason(error):
                connection.send(("skipped", reason))
            elif isinstance(error, UserError):
                connection.send(("refused", str(error)))
            elif isinstance(error, SystemExit):
                raise
            else:
                connection.send(("failed", traceback.format_exc()))


class _Worker:
    def __init__(self, log: Path, cache: Cache | None) -> None:
        self._load = functools.cache(BackendRef.load)
        self._log = log
        self._cache = cache
        self._folder = Path.cwd()
        self._traces: dict[tuple[str, bool], Trace] = {}

    def describe(self, ref: BackendRef) -> Description:
        return describe(ref, self._load(ref))

    def load(self, file: Path) -> None:
        with _without_collections():
            loading.load(file)
            if not self._traces:  # No case has left garbage yet, and libraries stay for good.
                gc.freeze()

    def list_cases(self, files: Sequence[Path], wanted: Wanted) -> tuple[list[CaseInfo], list[str]]:
        """Those that are registered, and the families to ask for."""
        reach.check_operators(wanted.operators)
        with _without_collections():
            return _chosen(loading.list_cases(files), wanted), loading.list_families(wanted)

    def list_family(self, prefix: str, wanted: Wanted) -> list[CaseInfo]:
        with _without_collections():
            return _chosen(loading.list_family(prefix), wanted)

    def call(self, function: str, arguments: Sequence[Any]) -> Any:
        return pkgutil.resolve_name(function)(*arguments)

    def prepare(self, info: CaseInfo, backend: BackendRef) -> None:
        """Do the imports, which do not count against the case's time."""
        loading.find_case(info)
        self._load(backend)

    def run(
        self,
        info: CaseInfo,
        backend: BackendRef,
        folder: Path,
        stage_file: StageFile,
        static_shapes: bool,
        cached: bool,
        way: Way | None,
    ) -> Result:
        self._reset()
        case = loading.find_case(info)
        kind = functools.partial(pkgutil.resolve_name(way.kind), way.folder) if way else None
        with fast_decomposition.enabled():
            return run_case(
                case,
                self._load(backend),
                folder,
                tell=stage_file.enter,
                static_shapes=static_shapes,
                log=lambda: read_output(self._log),
                cache=self._cache if cached and not way else None,
                recorder=record if way else self._record,
                kind=kind,
            )

    def run_pack(
        self,
        programs: Sequence[Sequence[CaseInfo]],
        backend: BackendRef,
        folder: Path,
        stage_file: StageFile,
        static_shapes: bool,
    ) -> Packed:
        self._reset()
        cases = [[loading.find_case(info) for info in calls] for calls in programs]
        with fast_decomposition.enabled():
            log = functools.partial(read_output, self._log)
            return Pack(self._load(backend), folder, static_shapes, log, stage_file.enter).run(
                cases
            )

    def _reset(self) -> None:
        """What an earlier case set must not reach this one."""
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(1)
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
        os.chdir(self._folder)

    def _record(self, case: Case) -> Trace:
        """A case runs on one backend after another, and one trace serves them all."""
        key = case.name, Workaround.DROPOUT_MASKS in case.without
        if key not in self._traces:
            self._traces.clear()
            self._traces[key] = record(case, digest=self._cache is not None)
        return self._traces[key]


def _chosen(infos: list[CaseInfo], wanted: Wanted) -> list[CaseInfo]:
    return reach.reaching(infos, wanted.operators, loading.find_case) if wanted.operators else infos


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Importing and parsing make many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
