"""Further runs of a trace's calls in eager, each of which varies one thing."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.case import Case
from e2e.errors import HarnessError
from e2e.judge.choices import Choices, Pick, Wish
from e2e.judge.closeness import differing
from e2e.judge.exact import Exact
from e2e.judge.pieces import piecewise
from e2e.judge.rounding import Rounding
from e2e.reference.archive import page_out
from e2e.reference.calls import Trace
from e2e.reference.instance import Instance, free_instances
from e2e.reference.provenance import ALLOCATIONS
from e2e.reference.values import Place, as_tensor, plain
from e2e.torch_internals import eager, tracing
from e2e.torch_internals.operators import Operator, OperatorMode

Run = Sequence[Mapping[Place, Any]]
"""What each call left behind."""

Around = Callable[[int], contextlib.AbstractContextManager[Any]]
"""Gives what to enter for the call of a number."""

FIRST_CALLS, _LONG = 2, 8
_ROUNDINGS, _DRAWS = 12, 4


class Reruns:
    follows = False
    """Whether the runs take compiled code's values in place of their own as they go."""

    def __init__(self, case: Case, trace: Trace) -> None:
        self._case, self._trace = case, trace
        self._trains = bool(trace.calls[0].mode.groups)
        self._answers: tuple[int, Mapping[Pick, Wish]] | None = None
        self.first: Run = [call.after.places() for call in trace.calls]
        """The run that the others vary."""
        self._runs: dict[tuple[int | str, bool], Run | None] = {}

    def rounded(self, number: int) -> Iterator[Run]:
        """Runs that round in other ways, each of them honest, at least as far as this call."""
        runs = (self._kept(number, n, Rounding(n, self.follows)) for n in range(_ROUNDINGS))
        return filter(None, runs)

    def exact(self, number: int) -> Run | None:
        """A run that rounds only what the calls leave behind."""
        return self._kept(number, "exact", Exact())

    def others(self, number: int) -> Iterator[Run]:
        """All of those. Two rounded runs explain most differences, and are the cheapest."""
        rounded = self.rounded(number)
        yield from itertools.islice(rounded, 2)
        yield from filter(None, [self.exact(number)])
        yield from rounded

    def unvaried(self, number: int) -> Run | None:
        """A run that varies nothing. Where it is not the trace, the other runs prove nothing."""
        return self._kept(number, "unvaried")

    def is_late(self, number: int) -> bool:
        """Whether it is a call of a long scenario that the runs of its first calls leave out."""
        return number >= FIRST_CALLS and len(self.first) > _LONG

    def answer_as(self, seed: int | None, wishes: Mapping[Pick, Wish]) -> None:
        """From now on, give these answers where PyTorch leaves them open; with no seed, its own."""
        self._answers, self._runs = None if seed is None else (seed, wishes), {}

    def _kept(self, number: int, kind: int | str, *modes: OperatorMode) -> Run | None:
        short = self.is_late(FIRST_CALLS) and not (self.is_late(number) or self._trace.halves)
        if (key := (kind, short)) not in self._runs:
            answers = [Choices(*self._answers)] if self._answers else []
            # A traced step computes in f32 what the optimizer would in Python's doubles.
            traced = self._trains and isinstance(kind, int)
            with tracing.step_counts_as_tensors() if traced else contextlib.nullcontext():
                self._runs[key] = self.run(*modes, *answers, calls=FIRST_CALLS if short else None)
        return self._runs[key]

    @functools.cached_property
    def redrawn(self) -> list[Run]:
        """Runs on other random numbers."""
        return list(filter(None, (self.run(seed=2 + number) for number in range(_DRAWS))))

    @functools.cached_property
    def uninitialised(self) -> Sequence[Mapping[Place, Tensor]]:
        """For each call, the elements that depend on what new memory happens to hold."""
        calls = self._trace.calls
        # The factory's uninitialised floats are NaN, and matter once that spreads.
        spreads = any(
            _has_nan(value)
            for call in calls
            for place, value in call.after.places().items()
            if place[0] == "output" or place in call.written
        ) and any(map(_has_nan, calls[0].before.values()))
        if not (self._trace.allocates or spreads):
            return [{}] * len(calls)
        runs = list(filter(None, (self.run(fill=fill, factory=spreads) for fill in (1, math.nan))))
        masks: list[dict[Place, Tensor]] = [{} for _ in calls]
        for number, places in enumerate(self.first):
            for place, value in places.items():
                for other in (run[number].get(place) for run in runs):
                    moved = _moved(value, other)
                    if moved is not None and place[0] == "state" and isinstance(value, Tensor):
                        moved &= ~plain(value).isnan()  # Compiled code starts from the same NaN.
                    if moved is not None and moved.any():
                        masks[number][place] = masks[number].get(place, moved) | moved
        return masks

    def run(
        self,
        *modes: OperatorMode,
        seed: int | None = None,
        fill: float = 0,
        factory: bool = False,
        calls: int | None = None,
    ) -> Run | None:
        """None if the program cannot run that way."""
        filling = [_Filling(fill)] if self._trace.allocates else []

        @contextlib.contextmanager
        def around(number: int) -> Iterator[None]:
            if seed is not None:
                torch.default_generator.manual_seed(seed << 16 | number)
            with contextlib.ExitStack() as stack:
                for mode in (*filling, *modes):
                    stack.enter_context(mode)
                yield

        try:
            making = _Filling(fill) if factory else contextlib.nullcontext()
            return self._repeat(around, making, calls)
        except HarnessError:
            raise
        except Exception:
            return None
        finally:
            free_instances(self._trace)

    def _repeat(
        self, around: Around, making: contextlib.AbstractContextManager[Any], calls: int | None
    ) -> Run:
        with making:
            instance = Instance(self._case, self._trace)
        return [each.places() for each in instance.repeat(self._trace.calls[:calls], around)]


class _Filling(OperatorMode):
    def __init__(self, fill: float) -> None:
        super().__init__()
        self._fill = fill

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = operator.function(*args, **kwargs)
        if operator.name in ALLOCATIONS and result.numel() and eager.memory_of(result):
            # An integer may be an index, so it stays small.
            floats = result.is_floating_point() or result.is_complex()
            result.fill_(self._fill if floats or self._fill == self._fill else 1)
        return result


def _has_nan(value: Any) -> bool:
    page_out()
    return isinstance(value, Tensor) and bool(plain(value).isnan().any())


def _moved(value: Any, other: Any) -> Tensor | None:
    left, right = as_tensor(value), as_tensor(other)
    if left is None or right is None:
        return None
    if (left.shape, left.dtype) != (right.shape, right.dtype):
        return torch.ones(left.shape, dtype=torch.bool)
    page_out()
    return piecewise(differing, left, right)
