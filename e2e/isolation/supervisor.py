"""Running cases in isolation: however the worker ends, the case gets a result."""

import contextlib
import pickle
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from e2e.backend.description import Description
from e2e.backend.discovery import BackendRef
from e2e.cache.store import Store
from e2e.errors import HarnessError, UserError
from e2e.files import write_text
from e2e.isolation import diagnostics
from e2e.isolation.listing import CaseInfo, Packed, Wanted, Way, slow_imports
from e2e.isolation.process import Died, OutOfMemory, TimedOut, WorkerProcess
from e2e.isolation.skipping import Skipped
from e2e.isolation.stage_file import Position, StageFile
from e2e.ownership import clear, keep
from e2e.results.records import COMPILING, Outcome, Result, Stage
from e2e.scratch import check_room

_IMPORT_SECONDS = 600
_GROWTH_BYTES = 2**30
_DESCRIPTION = ("area", "tier", "source", "operator", "direction", "family_size")
_SECONDS_A_PROGRAM = 0.5


class Supervisor:
    """Owns one fork server. It starts importing at once, and must be closed."""

    def __init__(
        self,
        backends: Sequence[BackendRef],
        memory_limit_gb: float,
        static_shapes: bool = False,
        *,
        store: Store | None = None,
        files: Sequence[Path] = (),
    ) -> None:
        """`files` are those that will be run, if known: what they need is imported only once."""
        self._process = WorkerProcess(backends, memory_limit_gb, store, slow_imports(files))
        self._backends = {ref.name: ref for ref in backends}
        self._store = store
        self._memory_limit_gb = memory_limit_gb
        self._static_shapes = static_shapes
        self._scratch = self._process.folder / "artifacts"
        self._stage_file = StageFile(self._process.folder / "position")
        self._least_memory = 0
        self._printed = ""

    def close(self) -> None:
        self._process.close()
        if self._store:
            self._store.prune()

    def describe(self, backend: BackendRef) -> Description:
        found: Description = self._set_up("starting a backend", "describe", backend)
        return found

    def list_cases(
        self,
        files: Sequence[Path],
        on_skip: Callable[[Path, str], None] | None = None,
        wanted: Wanted = Wanted(),  # noqa: B008
    ) -> list[CaseInfo]:
        """`on_skip` is told of a file that skips itself, and why. Without it, that is `Skipped`."""
        for file in files:  # One by one, so that a crash has a name.
            try:
                self._set_up(f"importing {file}", "load", file)
            except Skipped as skipped:
                if on_skip is None:
                    raise Skipped(str(file), skipped.reason) from None
                on_skip(file, skipped.reason)
        listed, families = self._set_up("listing the cases", "list_cases", files, wanted)
        cases: list[CaseInfo] = listed
        for prefix in families:
            cases += self._set_up(f"making the cases {prefix}*", "list_family", prefix, wanted)
        if families:
            self._process.discard()  # It has run operators on unusual arguments, and has grown.
        return cases

    def run(
        self,
        info: CaseInfo,
        backend: str | BackendRef,
        *,
        fresh: bool = False,
        waiting: Callable[[Stage, float], None] = lambda stage, seconds: None,
        way: Way | None = None,
    ) -> Result:
        """Run a case; if `fresh` without the cache, and in a process that has run no other.

        A case that calls `pytest.skip` has no result: this raises `Skipped`. While it runs,
        `waiting` is told its stage and its time so far.
        """
        ref = self._backends[backend] if isinstance(backend, str) else backend
        if fresh:
            self._process.discard()
        result = self._attempt(info, ref, ("run", info), [not fresh, way], waiting)
        assert isinstance(result, Result)
        self._printed = "" if result.outcome is Outcome.PASS else self._process.log()
        self._tidy_up([result])
        return _described(result, info, ref)

    def run_pack(self, programs: Sequence[Sequence[CaseInfo]], backend: str) -> Packed:
        """Compile the programs as one, and judge each of their calls."""
        ref, first = self._backends[backend], programs[0][0]
        seconds = first.timeout_seconds + _SECONDS_A_PROGRAM * (len(programs) - 1)
        ended = self._attempt(replace(first, timeout_seconds=seconds), ref, ("run_pack", programs))
        ended = ended if isinstance(ended, Packed) else Packed(failure=ended)
        results = ended.results
        if (failure := ended.failure) and len(programs) == 1 and failure.stage in COMPILING:
            results = [replace(failure, case=info.name) for info in programs[0]]
        # A wrong answer keeps the worker: what it may do to a later pack is confirmed elsewhere.
        self._tidy_up([failure] if failure else [])
        infos = {info.name: info for calls in programs for info in calls}
        return replace(ended, results=[_described(r, infos[r.case], ref) for r in results])

    def replace_worker(self) -> None:
        self._process.discard()

    def call(self, function: str, *arguments: Any) -> Any:
        """Call `module:name` in the worker. If that ends the worker, it is a `UserError`."""
        return self._set_up(f"calling {function}", "call", function, arguments)

    def call_apart(self, function: str, arguments: Sequence[Any], timeout: float) -> Any:
        """As `call`, but in a worker that does nothing else."""
        self._process.discard()
        try:
            return self._set_up("it", "call", function, arguments, timeout=timeout)
        finally:
            self._process.discard()

    def keep_artifacts(self, folder: Path) -> Path | None:
        """Copy what the last case wrote, in place of an earlier copy. Gives where, if anything."""
        if self._printed:
            write_text(self._scratch / "stderr.txt", self._printed)
        clear(folder)
        files = [file for file in self._scratch.rglob("*") if file.is_file()]
        return keep(files, self._scratch, folder) if files else None

    def _prepare(self, info: CaseInfo, backend: BackendRef) -> None:
        if (info.file, backend) in self._process.prepared:
            return
        try:
            self._set_up(f"importing {info.file}", "prepare", info, backend)
        except Skipped:
            raise
        except UserError as error:
            raise HarnessError(str(error)) from None
        self._process.prepared.add((info.file, backend))

    def _tidy_up(self, results: Sequence[Result]) -> None:
        failures = [result for result in results if result.outcome is not Outcome.PASS]
        if any(result.outcome is not Outcome.MISMATCH for result in failures):
            check_room(self._process.folder)
        # Code that gave a wrong answer may have written where it should not have.
        suspect = any(result.stage in (Stage.RUN, Stage.COMPARE) for result in failures)
        if suspect or self._process.memory() > self._least_memory + _GROWTH_BYTES:
            self._process.discard()

    def _attempt(
        self,
        info: CaseInfo,
        backend: BackendRef,
        what: tuple[str, object],
        more: Sequence[object] = (),
        waiting: Callable[[Stage, float], None] = lambda stage, seconds: None,
    ) -> Result | Packed:
        """`what` is the worker's method and its first argument. A death is `info`'s result."""
        self._prepare(info, backend)
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        self._least_memory = self._least_memory or self._process.memory()
        self._stage_file.write(start := Position())

        def tell() -> None:
            with contextlib.suppress(pickle.UnpicklingError, EOFError):  # It is being written.
                waiting(self._stage_file.read().stage, time.monotonic() - start.when)

        request = (*what, backend, self._scratch, self._stage_file, self._static_shapes, *more)
        try:
            ended: Result | Packed = self._process.ask(
                *request, timeout=info.timeout_seconds, waiting=tell
            )
            return ended
        except (HarnessError, OSError):
            check_room(self._process.folder)
            raise
        except Skipped as skipped:
            raise Skipped(info.name, skipped.reason) from None
        except Died as death:
            outcome, verb = Outcome.CRASH, "crashed"
            signature = diagnostics.of_death(death.status, self._process.log())
            detail = signature
        except OutOfMemory:
            self._refuse_own_growth()
            outcome, verb, signature = Outcome.CRASH, "was stopped", "out of memory"
            detail = f"out of memory, over the limit of {self._memory_limit_gb:g} GB"
            detail += " (the setting memory-limit-gb)"
        except TimedOut:
            outcome, verb, signature = Outcome.TIMEOUT, "timed out", "no result in time"
            detail = f"no result after {info.timeout_seconds:g} s"
        seen = self._stage_file.read()
        stage, seconds = seen.stage, seen.seconds_now()
        if seen.verdict:
            result = diagnostics.without_layers(seen.verdict, f"{verb} at {stage}: {detail}")
            return replace(result, seconds=seconds, help=seen.help, cached=seen.cached)
        if outcome is Outcome.TIMEOUT:  # The stage that the clock stopped in may have just begun.
            stage = Stage(max(seconds, key=seconds.__getitem__))
            detail += f", of which {seconds[stage]:.0f} s in {stage} (the option timeout_seconds)"
        printed = diagnostics.excerpt(self._process.log())
        message = diagnostics.message(f"{verb} at {stage}: {detail}", printed)
        result = Result(info.name, backend.name, outcome, stage, signature, message)
        return replace(result, seconds=seconds, help=seen.help, cached=seen.cached)

    def _refuse_own_growth(self) -> None:
        """Memory that the eager run and the comparison took says nothing of a compiler."""
        seen = self._stage_file.read()
        growth = seen.growth.after(seen.stage, int(self._memory_limit_gb * 2**30))
        if growth.harness >= growth.backend and not seen.verdict:
            raise HarnessError(
                f"out of memory at {seen.stage}, over the limit of {self._memory_limit_gb:g} GB. "
                f"The eager run and the comparison took {growth.harness / 2**30:.1f} GB and the "
                f"backend {max(growth.backend, 0) / 2**30:.1f} GB, so this is no verdict on it. "
                "Raise the setting memory-limit-gb."
            )

    def _set_up(self, doing: str, *request: Any, timeout: float = _IMPORT_SECONDS) -> Any:
        try:
            return self._process.ask(*request, timeout=timeout)
        except Died as death:
            cause = f"ended the process: {diagnostics.of_death(death.status, '')}"
        except TimedOut:
            cause = f"took over {timeout:g} s"
        except OutOfMemory:
            cause = f"took over the memory limit of {self._memory_limit_gb:g} GB"
        finally:
            check_room(self._process.folder)
        raise UserError(f"{doing} {cause}\n{diagnostics.excerpt(self._process.log())}".rstrip())


def _described(result: Result, info: CaseInfo, backend: BackendRef) -> Result:
    return replace(result, backend=backend.name, **{k: getattr(info, k) for k in _DESCRIPTION})
