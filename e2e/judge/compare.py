"""Comparing what compiled code left behind with what eager did, call by call."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.case import Case
from e2e.judge.tolerance import judge_change, judge_values
from e2e.reference.values import Number, Observation, number_dtype, plain, widened
from e2e.results.records import Mismatch

_SHORT = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u", "complex": "c"}
MISSING = "is missing from the compiled program"


class Comparison:
    """Collects the differences of one run of a case."""

    def __init__(self, case: Case, precise: Callable[[], Sequence[Observation] | None]) -> None:
        self.mismatches: list[Mismatch] = []
        self.unjudged: list[Mismatch] = []
        self.error = 0.0
        self.compared = 0
        """How many tensors and numbers were compared."""
        self._case = case
        self._precise = precise

    def add(
        self,
        call: int,
        expected: Observation,
        actual: Observation,
        before: tuple[Mapping[str, Any], Mapping[str, Any]],
    ) -> None:
        """Compare one call. `before` is the state that each side started it with."""
        parts = (expected.output, expected.input, expected.state)
        floats = [v.dtype for part in parts for v in part.values() if _is_float(v)]
        coarsest = max(floats, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float64)
        for what in ("output", "input", "state"):
            wanted, given = getattr(expected, what), getattr(actual, what)
            for name, value in wanted.items():
                report = functools.partial(Mismatch, call, what, name)
                if name not in given:
                    self.mismatches.append(report(f"{name} {MISSING}"))
                    continue
                known = what == "state" and name in before[0] and name in before[1]
                earlier = (before[0][name], before[1][name]) if known else None
                if detail := self._differs(report(), value, given[name], earlier, coarsest):
                    self.mismatches.append(report(f"{name} {detail}"))
        for name in actual.output.keys() - expected.output.keys():
            self.mismatches.append(Mismatch(call, "output", name, f"{name}: eager has none"))

    def _differs(
        self,
        place: Mismatch,
        expected: Any,
        actual: Any,
        earlier: tuple[Any, Any] | None,
        coarsest: torch.dtype,
    ) -> str | None:
        if not isinstance(expected, Tensor | Number) or not isinstance(actual, Tensor | Number):
            same = type(expected) is type(actual) and expected == actual
            return None if same else f"is {_kind(expected)} in eager, {_kind(actual)} compiled"
        if isinstance(expected, Tensor) and not isinstance(actual, Tensor):
            return f"is {_kind(expected)} in eager, {_kind(actual)} compiled"
        number = not isinstance(expected, Tensor)
        expected, actual = _tensor(expected), _tensor(actual)
        # A number has no dtype of its own, and as state it may be 0 now and 0.5 later.
        if number and (_is_float(expected) == _is_float(actual) or place.what == "state"):
            common = torch.promote_types(expected.dtype, actual.dtype)
            expected, actual = expected.to(common), actual.to(common)
        if expected.shape != actual.shape or expected.dtype != actual.dtype:
            return f"is {_kind(expected)} in eager, {_kind(actual)} compiled"
        self.compared += 1
        if place.what == "output" and self._case.check:
            return None
        expected, actual = plain(expected), plain(actual)
        if expected.equal(actual) and earlier is None:
            return None
        if not _is_float(expected) or not expected.numel():
            return _describe(_kind(expected), "values", expected != actual, expected, actual)
        dtype = coarsest if number else expected.dtype
        return self._floats_differ(place, expected, actual, earlier, dtype, coarsest)

    def _floats_differ(
        self,
        place: Mismatch,
        expected: Tensor,
        actual: Tensor,
        earlier: tuple[Any, Any] | None,
        dtype: torch.dtype,
        coarsest: torch.dtype,
    ) -> str | None:
        kind, own = _kind(expected), self._case.tolerance
        wanted, given = widened(expected), widened(actual)

        def exact(call: int) -> Tensor | None:
            run = self._precise()
            value = getattr(run[call - 1], place.what).get(place.name) if run else None
            fits = isinstance(value, Tensor | Number) and _tensor(value).shape == wanted.shape
            return plain(_tensor(value)).to(wanted.dtype) if fits else None

        if not expected.equal(actual):
            verdict = judge_values(wanted, given, lambda: exact(place.call), dtype, coarsest, own)
            self.error = max(self.error, min(verdict.error, 1e300))
            if detail := _describe(kind, "values", verdict.wrong, expected, actual):
                return detail
            if verdict.unjudged:
                self.unjudged.append(place)
                return None
        if earlier is None:
            return None
        old_wanted, old_given = (plain(_tensor(value)).to(wanted.dtype) for value in earlier)
        if old_wanted.shape != wanted.shape or old_given.shape != wanted.shape:
            return None
        if old_wanted.equal(old_given) and wanted.equal(given):
            return None

        def exact_change() -> Tensor | None:
            old = exact(place.call - 1) if place.call > 1 else old_wanted
            new = exact(place.call)
            return None if old is None or new is None else new - old

        wrong = judge_change((old_wanted, wanted), (old_given, given), exact_change, dtype, own)
        return _describe(kind, "changes", wrong, wanted - old_wanted, given - old_given)


def _describe(kind: str, noun: str, wrong: Tensor, expected: Tensor, actual: Tensor) -> str | None:
    if not wrong.any():
        return None
    index = tuple(wrong.nonzero()[0].tolist())
    where = f", first at [{','.join(map(str, index))}]" if index else ""
    return (
        f"{kind}: {int(wrong.sum())} of {wrong.numel()} {noun} differ{where}: "
        f"eager {_shown(expected[index])}, compiled {_shown(actual[index])}"
    )


def _shown(element: Tensor) -> str:
    """The shortest text that tells the element from its neighbours."""
    return str(element.numpy()[()] if element.dtype is torch.float32 else element.item())


def _tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else torch.tensor(value, dtype=number_dtype(value))


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _kind(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    name = str(value.dtype).removeprefix("torch.")
    family = name.rstrip("0123456789")
    return f"{_SHORT.get(family, family)}{name[len(family) :]}[{','.join(map(str, value.shape))}]"
