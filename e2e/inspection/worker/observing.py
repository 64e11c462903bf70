"""Compiling the whole model so that it also returns the values of some of its operations."""

import contextlib
import functools
import math
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from e2e.backend.discovery import BackendRef
from e2e.backend.interface import Backend, Executable, Program
from e2e.backend.stage_log import StageLog
from e2e.inspection.records import Key, Sight
from e2e.inspection.worker.programs import Prepared
from e2e.inspection.worker.sites import Sites, values_of
from e2e.isolation.listing import CaseInfo
from e2e.isolation.replay import Replay, Uncompiled
from e2e.isolation.runner import run_case
from e2e.judge import noise
from e2e.judge.closeness import differing
from e2e.judge.pieces import piecewise
from e2e.judge.reruns import ROUNDINGS
from e2e.judge.rounding import Rounding
from e2e.program.entry import Entry
from e2e.reduce.worker.recording import Functions
from e2e.reduce.worker.spelling import operator_name
from e2e.reference.archive import Archive, page_out
from e2e.reference.control_flow import ControlFlow, uncompiled
from e2e.results.records import Outcome
from e2e.torch_internals import fast_decomposition, tracing

Values = Mapping[tuple[Key, int], Tensor]
"""By operation, and by position among its results."""


def observe(info: CaseInfo, ref: BackendRef, number: int, keys: Collection[Key]) -> Sight | str:
    """For the call of that number, from 1. Gives the reason if the model cannot be observed."""
    prepared = Prepared(info, backend := ref.load())
    observed = _Observed(backend, _Taps(prepared.sites, keys, number))
    with tempfile.TemporaryDirectory() as folder, fast_decomposition.enabled():
        result = run_case(prepared.case, observed, Path(folder), recorder=lambda _: prepared.trace)
    if (actual := observed.taps.values) is None:
        return str(result.cause)

    @functools.cache
    def eager(rounding: int | None) -> Values:
        return _in_eager(prepared, _Taps(prepared.sites, keys, number), rounding)

    own = prepared.case.tolerance
    close = functools.partial(differing, rtol=own.rtol, atol=own.atol) if own else differing
    errors: dict[Key, float] = {}
    wrong = set()
    for place, expected in eager(None).items():
        if (given := actual.get(place)) is None or not expected.numel():
            continue
        error, far = math.inf, torch.tensor(True)
        if given.shape == expected.shape:
            others = (eager(rounding).get(place) for rounding in range(ROUNDINGS))
            fitting = (each for each in others if each is not None and each.shape == given.shape)
            far = piecewise(close, expected, given)
            far = noise.unexplained(far, expected, given, fitting) if far.any() else far
            if not (far & ~(given.isfinite() & expected.isfinite())).any():
                error = noise.largest_error(expected, given, torch.tensor(True))
        errors[place[0]] = max(errors.get(place[0], 0), error)
        wrong |= {place[0]} if far.any() else set()
        page_out()
    return Sight(errors, frozenset(wrong), result.outcome is not Outcome.PASS)


class _Taps:
    """Makes entries return the chosen values as further results, and keeps those of one call."""

    def __init__(self, sites: Sites, keys: Collection[Key], number: int) -> None:
        self.values: Values | None = None
        self.number = number
        self._sites, self._keys = sites, frozenset(keys)
        self._operators = {key[3] for key in keys}
        self._returned: dict[str, dict[tuple[Key, int], torch.dtype]] = {}
        self._calls = 0

    def tapped(self, entry: Entry) -> Entry:
        def function(*tensors: Tensor) -> tuple[Tensor, ...]:
            found: dict[tuple[Key, int], Tensor] = {}
            dtypes = self._returned[entry.name] = {}

            def handle(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
                result, operator = func(*args, **kwargs), operator_name(func)
                values = values_of(operator, args, result) if operator in self._operators else []
                if values and (key := self._sites.key(self._sites.here(), operator)) in self._keys:
                    for position, value in enumerate(values):
                        found[key, position], dtypes[key, position] = _copy(value), value.dtype
                return result

            self._sites.start_call()
            with Functions(handle):
                results = entry.function(*tensors)
            return *results, *found.values()

        return replace(entry, function=function)

    def taken_from(self, entry: Entry, results: Sequence[Tensor]) -> Sequence[Tensor]:
        """The entry's own results."""
        self._calls += 1
        dtypes = self._returned[entry.name]
        own = len(results) - len(dtypes)
        if self._calls == self.number:
            archive, pairs = Archive(), zip(dtypes.items(), results[own:], strict=True)
            self.values = {place: archive.copy(value.to(dtype)) for (place, dtype), value in pairs}
        return results[:own]


class _Observed:
    """A backend that compiles the entries with their taps."""

    def __init__(self, backend: Backend, taps: _Taps) -> None:
        self.taps, self._backend = taps, backend
        self.workarounds = getattr(backend, "workarounds", None)

    def toolchain(self) -> Mapping[str, str]:
        return self._backend.toolchain()

    def compile(self, program: Program) -> Executable:
        entries = {entry: self.taps.tapped(entry) for entry in program.entries}
        compiled = self._backend.compile(replace(program, entries=list(entries.values())))
        return _Untapping(compiled, entries, self.taps, contextlib.nullcontext)


class _Untapping:
    def __init__(
        self,
        compiled: Executable,
        entries: Mapping[Entry, Entry],
        taps: _Taps,
        around: Callable[[], contextlib.AbstractContextManager[Any]],
    ) -> None:
        self._compiled, self._entries, self._taps, self._around = compiled, entries, taps, around
        self.state = compiled.state

    def call(
        self, entry: Entry, args: Sequence[Tensor]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        with self._around():
            results, after = self._compiled.call(self._entries[entry], args)
        return self._taps.taken_from(entry, results), after


def _in_eager(prepared: Prepared, taps: _Taps, rounding: int | None) -> Values:
    plan = prepared.plan()
    mode = contextlib.nullcontext() if rounding is None else Rounding(rounding)

    @contextlib.contextmanager
    def around() -> Iterator[None]:
        with uncompiled(), tracing.as_if_exporting(), ControlFlow(), mode:
            yield

    entries = {entry: taps.tapped(entry) for entry in plan.entries}
    executable = _Untapping(Uncompiled(plan), entries, taps, around)
    Replay().run(replace(plan, steps=plan.steps[: taps.number]), executable, StageLog())
    return taps.values or {}


def _copy(value: Tensor) -> Tensor:
    """In a dtype that every backend can return."""
    wider = torch.float32 if value.is_floating_point() else torch.int32
    return value.detach().to(wider if value.element_size() < 4 else value.dtype, copy=True)
