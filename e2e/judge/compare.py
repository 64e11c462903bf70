"""Comparing what compiled code left behind with what eager did, call by call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from e2e.authoring.case import Case
from e2e.judge import checks, describe, noise, whole
from e2e.judge.choices import OPEN_OPERATORS
from e2e.judge.closeness import differing, differing_change, in_double, relative_tolerance
from e2e.judge.pieces import PIECE, piecewise
from e2e.judge.reruns import FIRST_CALLS, Reruns, Run
from e2e.judge.ties import Answers, find_answers
from e2e.reference.archive import page_out
from e2e.reference.calls import Trace
from e2e.reference.values import UNOBSERVED, Number, Place, as_tensor, identical
from e2e.results.records import (
    LAYER,
    NOT_OBSERVED,
    RANDOMNESS,
    ROUNDING,
    TIES,
    UNINITIALISED,
    Elements,
    Mismatch,
    Unjudged,
)

# Fewer random values than this may equal those before them by chance.
_ENOUGH_DRAWS = 32
# Picking elements out pays if they are fewer than one in this many.
_FEW_NEWS = 8


@dataclass
class Judgement:
    mismatches: list[Mismatch] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    errors: dict[tuple[int, Place], float] = field(default_factory=dict)
    """The largest relative difference in each float tensor that has any, after each call."""
    sensitivity: float = 0.0
    """The smallest relative error that would have been seen, in whichever value it lay."""
    drift: float = 0.0
    """The furthest that a whole tensor is from eager's, as a share of its rtol."""
    wrong: Elements = field(default_factory=Elements)
    suspect: Elements = field(default_factory=Elements)
    """The wrong elements, and those that are nearly so."""
    void: str | None = None
    """The cause among the `unjudged` for which the case, if it has no mismatch, is invalid."""

    @property
    def error(self) -> float:
        return max(self.errors.values(), default=0.0)


def judge(case: Case, trace: Trace, reruns: Reruns, expected: Run, actual: Run) -> Judgement:
    """Judge the calls that compiled code has made, which may be fewer than eager's."""
    answers = None
    if trace.operators & OPEN_OPERATORS and not all(map(_close, expected, actual)):
        answers = find_answers(reruns, actual)
    if answers:
        pairs = zip(expected, answers.expected, strict=True)
        expected = [{place: new.get(place, old[place]) for place in old} for old, new in pairs]
    return _Comparison(case, trace, reruns, answers, expected, actual).run()


def _close(expected: Mapping[Place, Any], actual: Mapping[Place, Any]) -> bool:
    page_out()
    others = [(v, actual.get(place)) for place, v in expected.items() if v is not actual.get(place)]
    return not any(
        (left.shape, left.dtype) != (right.shape, right.dtype)
        or piecewise(differing, left, right).any()
        for left, right in (map(as_tensor, pair) for pair in others)
        if left is not None and right is not None
    )


class _Comparison:
    def __init__(
        self,
        case: Case,
        trace: Trace,
        reruns: Reruns,
        answers: Answers | None,
        expected: Run,
        actual: Run,
    ) -> None:
        self._case, self._calls, self._reruns, self._answers = case, trace.calls, reruns, answers
        self._expected, self._actual = expected, actual
        self._weights = {("state", name) for name in trace.weights}
        self._random = any(call.random for call in trace.calls)
        self._own = case.tolerance or (case.statistical if self._random else None)
        self._checked = checks.checkable_writes(case, trace.calls, reruns) if case.check else []
        self._found = Judgement()
        self._halves = trace.halves
        self._right: dict[Place, tuple[Tensor, Tensor]] = {}
        self._usual: dict[Place, float] = {}
        self._produced: Counter[Place] = Counter()
        self._blind: dict[Place, Counter[str]] = defaultdict(Counter)

    def run(self) -> Judgement:
        found = self._found
        for number, actual in enumerate(self._actual):
            for place, value in self._expected[number].items():
                if place not in actual:
                    self._wrong(number, place, "is missing from the compiled program", "type")
                elif actual[place] is UNOBSERVED:
                    self._unobserved(number, place, value)
                elif place not in self._weights or value is not actual[place]:
                    self._compare(number, place, value, actual[place])
                    page_out()
        complete = len(self._actual) == len(self._calls)
        if self._case.check and complete and not any(m.kind == "type" for m in found.mismatches):
            found.mismatches += checks.failed_checks(
                self._case, self._calls, self._actual, self._checked
            )
        for group, blind in self._blind.items():
            if not found.void and 2 * blind.total() > self._produced[group]:
                found.void = blind.most_common(1)[0][0]
        if not self._produced.total() and any(u.cause == NOT_OBSERVED for u in found.unjudged):
            found.void = NOT_OBSERVED
        return found

    def _unobserved(self, number: int, place: Place, expected: Any) -> None:
        if (wanted := as_tensor(expected)) is not None:
            everything = torch.tensor(True).expand(wanted.shape)
            self._doubt(number, place, everything, NOT_OBSERVED, counts=False)

    def _compare(self, number: int, place: Place, expected: Any, actual: Any) -> None:
        is_number = isinstance(expected, Number)
        wanted, given = as_tensor(expected), as_tensor(actual)
        if wanted is None or given is None or (isinstance(actual, Number) and not is_number):
            if not (
                expected is actual or (wanted is given is None and identical(expected, actual))
            ):
                self._wrong_type(number, place, expected, actual)
            return
        # A number has no dtype of its own, and as state it may be 0 now and 0.5 later.
        if is_number and (_is_float(wanted) == _is_float(given) or place[0] != "output"):
            common = torch.promote_types(wanted.dtype, given.dtype)
            wanted, given = wanted.to(common), given.to(common)
        declared = expected.dtype if isinstance(expected, Tensor) else wanted.dtype
        returned = actual.dtype if not is_number else given.dtype
        if wanted.shape != given.shape or declared != returned:
            self._wrong_type(number, place, *((wanted, given) if is_number else (expected, actual)))
            return
        produced = self._produces(number, place)
        self._produced[_group(place)] += wanted.numel() if produced else 0
        judged = self._comparable(number, place, wanted, given)
        if not (judged.any() and wanted.numel()) or (not produced and wanted.equal(given)):
            return
        doubts = len(self._found.unjudged)
        if self._values_agree(number, place, wanted, given, judged, is_number):
            if place[0] == "state" and not judged.dim() and len(self._found.unjudged) == doubts:
                self._right[place] = wanted, given
            self._compare_change(number, place, wanted, given, judged, is_number)

    def _comparable(self, number: int, place: Place, wanted: Tensor, given: Tensor) -> Tensor:
        """The elements that have a right value. Others are random, or were never set."""
        case, judged = self._case, torch.tensor(True)
        if case.check_only and place[0] == "output":
            return ~judged
        random = self._calls[number].random.get(place)
        if random is not None and not (case.statistical and place[0] == "output"):
            random = random.expand(wanted.shape)
            judged = ~random
            self._judge_random(number, place, random, wanted, given)
        if (unset := self._reruns.uninitialised[number].get(place)) is not None:
            returned = place[0] == "output"
            self._doubt(number, place, unset & judged, UNINITIALISED, fatal=returned, counts=False)
            judged = judged & ~unset
        return judged

    def _judge_random(
        self, number: int, place: Place, random: Tensor, wanted: Tensor, given: Tensor
    ) -> None:
        if not (self._case.check or self._case.statistical):
            # Some draws decide nothing, as with a probability of 0.
            same = _close({place: wanted}, {place: given}) and all(
                _close({place: wanted}, run[number]) for run in self._reruns.redrawn
            )
            if not same:
                self._doubt(number, place, random, RANDOMNESS, fatal=True)
        elif place[0] != "output":
            old = self._earlier(number, place, wanted)
            drawn = (
                old and place in self._calls[number].written and (old[0] != wanted)[random].sum()
            )
            if old and drawn and drawn >= _ENOUGH_DRAWS and old[1][random].equal(given[random]):
                detail = f"{describe.type_of(wanted)}: no random values were written to it"
                self._wrong(number, place, detail, "values")
            elif place not in self._checked:
                self._doubt(number, place, random, RANDOMNESS, counts=False)

    def _values_agree(
        self,
        number: int,
        place: Place,
        wanted: Tensor,
        given: Tensor,
        judged: Tensor,
        is_number: bool,
    ) -> bool:
        rtol, atol = self._tolerance(number, is_number)
        wrong = torch.tensor(False)
        if not wanted.equal(given):
            at = self._news(place, wanted, given)
            news, among = (wanted[at], given[at]), judged.expand(wanted.shape)[at]
            wrong = torch.zeros(wanted.shape, dtype=torch.bool)
            wrong[at] = piecewise(partial(differing, rtol=rtol, atol=atol), *news) & among
            if _is_float(wanted) and among.numel():
                error = noise.largest_error(*news, among, noise.median(wanted, given))
                self._found.errors[number, place] = min(error, 1e300)
        if self._answers and wrong.any():
            seen, unknown = self._answers.doubts(number, place, given, wrong)
            self._doubt(number, place, seen, TIES, counts=False)
            self._doubt(number, place, unknown, TIES)
            judged = judged & ~(seen | unknown)
            wrong &= judged
        by_rounding = not self._own and place not in self._weights
        if wrong.any() and by_rounding:
            wrong = self._beyond_rounding(number, place, wanted, given, wrong)
        if wrong.any():
            lost = _is_float(wanted) and (wrong & piecewise(_not_finite, given)).any()
            detail = describe.differences("values", wrong, wanted, given)
            kind = "non-finite" if lost else "values"
            self._count(wrong, judged & _nearly_wrong(wanted, given, rtol, atol))
            self._wrong(
                number,
                place,
                f"{describe.type_of(wanted)}: {detail}",
                kind,
                index=describe.first(wrong),
            )
            return False
        if not _is_float(wanted):
            return True
        if self._own:
            self._sees(self._own.rtol + self._own.atol / (noise.median(wanted, given) or 1))
            return True
        if is_number or not by_rounding:
            self._sees(noise.ceiling([*self._halves, self._coarsest(number)]))
            return True
        return self._agrees_as_a_whole(number, place, wanted, given, judged)

    def _news(self, place: Place, wanted: Tensor, given: Tensor) -> Any:
        """An index of the elements to look at. In a cache, most are as they were found right."""
        old = self._right.pop(place, None)
        if not (
            old and wanted.dim() and (old[0].shape, old[0].dtype) == (wanted.shape, wanted.dtype)
        ):
            return ...
        changed = (old[0] != wanted) | (old[1] != given)
        few = _FEW_NEWS * int(changed.count_nonzero()) < changed.numel()
        return changed.nonzero(as_tuple=True) if few else ...

    def _beyond_rounding(
        self, number: int, place: Place, wanted: Tensor, given: Tensor, far: Tensor
    ) -> Tensor:
        """Which of the `far` elements are wrong. Of the others, the furthest are not judged."""
        if self._is_usual(number, place, wanted, given, far):
            return torch.tensor(False)
        others = (each for (each,) in _values(self._reruns.others(number), place, wanted, number))
        wrong = noise.unexplained(far, wanted, given, others, bool(self._halves))
        noisy = far & ~wrong & noise.too_far_to_judge(wanted, given, self._halves)
        if noisy.any():
            wrong |= noisy & self._unrepeated(number, place, wanted)
            noisy &= ~wrong & piecewise(differing, self._exact(number, place, wanted), given)
        self._doubt(number, place, noisy, ROUNDING)
        return wrong

    def _is_usual(
        self, number: int, place: Place, wanted: Tensor, given: Tensor, far: Tensor
    ) -> bool:
        """Whether the noise of a long scenario's first calls explains it, which saves the runs."""
        if self._halves or not (self._reruns.is_late(number) and _is_float(wanted)):
            return False
        if place not in self._usual:
            early = as_tensor(self._expected[last := FIRST_CALLS - 1].get(place))
            runs = () if early is None else _values(self._reruns.rounded(last), place, early, last)
            levels = (noise.usual_noise(early, each) for (each,) in runs if early is not None)
            self._usual[place] = min(next(filter(None, levels), 0), noise.ceiling([wanted.dtype]))
        return noise.is_usual(far, wanted, given, self._usual[place])

    def _agrees_as_a_whole(
        self, number: int, place: Place, wanted: Tensor, given: Tensor, judged: Tensor
    ) -> bool:
        drift = 0.0 if wanted.equal(given) else whole.drift(wanted, given, judged)
        self._found.drift, agrees = max(self._found.drift, drift), drift <= whole.LEAST
        if not self._halves:  # No error over the ceiling passes, so nothing need be measured.
            self._sees(noise.ceiling([wanted.dtype]))
            if agrees:
                return True
        honest = (each for (each,) in _values(self._reruns.rounded(number), place, wanted, number))
        near = whole.nearness(wanted, given, judged, self._exact(number, place, wanted), honest)
        if near and self._halves:
            self._sees(min(near.sensitivity, noise.ceiling([*self._halves, wanted.dtype])))
        if agrees or not (near and near.wrong):
            return True
        index, error = noise.furthest(wanted, given, judged)
        detail = describe.shared_error(near.error, near.allowed, index, wanted, given)
        rtol = min(error / 2, 0.5)
        far = piecewise(differing, wanted, given)
        self._count(judged & far, judged & _nearly_wrong(wanted, given))
        self._wrong(
            number, place, f"{describe.type_of(wanted)}: {detail}", "values", index=index, rtol=rtol
        )
        return False

    def _count(self, wrong: Tensor, nearly: Tensor) -> None:
        self._found.wrong += describe.extent(wrong)
        self._found.suspect += describe.extent(wrong | nearly)

    def _sees(self, error: float) -> None:
        self._found.sensitivity = min(max(self._found.sensitivity, error), 1e300)

    def _compare_change(
        self,
        number: int,
        place: Place,
        wanted: Tensor,
        given: Tensor,
        judged: Tensor,
        is_number: bool,
    ) -> None:
        old = self._earlier(number, place, wanted) if place[0] == "state" else None
        if not old or not _is_float(wanted) or (old[0].equal(old[1]) and wanted.equal(given)):
            return
        # What was 0 on both sides, as in a cache that fills up, has been judged as a value.
        changed = (old[0] != wanted) | (old[1] != given)
        if not (changed & ((old[0] != 0) | (old[1] != 0))).count_nonzero():
            return
        pairs = (old[0], wanted), (old[1], given)
        if is_number:
            dtype = self._coarsest(number)
            pairs = (old[0].to(dtype), wanted.to(dtype)), (old[1].to(dtype), given.to(dtype))
        tolerance = self._tolerance(number, False)

        def changed_wrongly(*values: Tensor) -> Tensor:
            return differing_change((values[0], values[1]), (values[2], values[3]), *tolerance)

        wrong = piecewise(changed_wrongly, *pairs[0], *pairs[1]) & judged
        if self._answers and self._answers.others:
            wrong &= ~piecewise(differing, wanted, given) & ~piecewise(differing, *old)
        if not wrong.any():
            return
        change, actual = (_change(*pair) for pair in pairs)
        if not self._own:
            values = _values(self._reruns.others(number), place, wanted, number - 1, number)
            others = (_change(earlier[0] if earlier else old[0], new) for *earlier, new in values)
            wrong = noise.unexplained(wrong, change, actual, others, bool(self._halves))
        if wrong.any():
            detail = describe.differences("changes", wrong, change, actual)
            self._count(wrong, change != actual)
            self._wrong(
                number,
                place,
                f"{describe.type_of(wanted)}: {detail}",
                "values",
                index=describe.first(wrong),
                change=True,
            )

    def _earlier(self, number: int, place: Place, like: Tensor) -> tuple[Tensor, Tensor] | None:
        """What eager and compiled code each had in a place before the call."""
        call = self._calls[number]
        sources = {call.source_name(s.name): s.value for s in call.arguments.sources}
        start = (call.before if place[0] == "state" else sources).get(place[1])
        last = self._calls[number - 1].after.state.get(place[1]) if number else None
        if place[0] == "state" and last is not None and identical(last, start):
            values = [run[number - 1].get(place) for run in (self._expected, self._actual)]
        else:
            values = [start, start]
        left, right = map(as_tensor, values)
        if left is None or right is None or not left.shape == right.shape == like.shape:
            return None
        return left.to(like.dtype), right.to(like.dtype)

    def _produces(self, number: int, place: Place) -> bool:
        return place[0] in ("output", LAYER) or place in self._calls[number].written

    def _exact(self, number: int, place: Place, wanted: Tensor) -> Tensor:
        """Eager's value stands in where there is no exact run."""
        runs = filter(None, [self._reruns.exact(number)])
        return next(_values(runs, place, wanted, number), [wanted])[0]

    def _unrepeated(self, number: int, place: Place, wanted: Tensor) -> Tensor:
        """The elements that move in any further run, so that their moving shows no rounding."""
        run = self._reruns.unvaried(number)
        again = as_tensor(run[number].get(place)) if run else None
        if again is None or again.shape != wanted.shape:
            return torch.tensor(True)
        return piecewise(differing, wanted, again.to(wanted.dtype))

    def _tolerance(self, number: int, is_number: bool) -> tuple[float | None, float]:
        if self._own:
            return self._own.rtol, self._own.atol
        return relative_tolerance(self._coarsest(number)) if is_number else None, 0.0

    def _coarsest(self, number: int) -> torch.dtype:
        """A Python float is as precise as the call's tensors, which it may have come from."""
        dtypes = [value.dtype for value in self._expected[number].values() if _is_float(value)]
        return max(
            dtypes, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float64
        ).to_real()

    def _wrong_type(self, number: int, place: Place, expected: Any, actual: Any) -> None:
        detail = f"is {describe.type_of(expected)} in eager, {describe.type_of(actual)} compiled"
        self._wrong(number, place, detail, "type")

    def _wrong(self, number: int, place: Place, detail: str, kind: str, **more: Any) -> None:
        mismatch = Mismatch(number + 1, *place, f"{place[1]} {detail}", kind, **more)
        self._found.mismatches.append(mismatch)

    def _doubt(
        self,
        number: int,
        place: Place,
        elements: Tensor,
        cause: str,
        *,
        fatal: bool = False,
        counts: bool = True,
    ) -> None:
        if count := int(elements.sum()):
            detail = f"{place[1]}: {describe.elements(elements)}"
            self._found.unjudged.append(Unjudged(number + 1, *place, count, cause, detail))
            if counts and self._produces(number, place):
                self._blind[_group(place)][cause] += count
            self._found.void = self._found.void or (cause if fatal else None)


def _values(
    runs: Iterable[Run], place: Place, like: Tensor, *numbers: int
) -> Iterator[Sequence[Tensor]]:
    """From each run, the place's values after these calls."""
    for run in runs:
        values = [as_tensor(run[number].get(place)) for number in numbers if number >= 0]
        fitting = [v.to(like.dtype) for v in values if v is not None and v.shape == like.shape]
        if fitting and values[-1] is not None and values[-1].shape == like.shape:
            yield fitting


def _nearly_wrong(
    wanted: Tensor, given: Tensor, rtol: float | None = None, atol: float = 0.0
) -> Tensor:
    """The elements that use over a quarter of their tolerance."""
    rtol = relative_tolerance(wanted.dtype) if rtol is None else rtol
    return piecewise(partial(differing, rtol=rtol / 4, atol=atol / 4), wanted, given)


def _group(place: Place) -> Place:
    """Each result must be mostly judged. State counts as one: a bias may be all noise."""
    return ("state", "") if place[0] == "state" else place


def _change(old: Tensor, new: Tensor) -> Tensor:
    """A large tensor's stays in its own dtype, where the difference of close values is exact."""
    return new - old if new.numel() > PIECE else in_double(new) - in_double(old)


def _not_finite(values: Tensor) -> Tensor:
    return ~in_double(values).isfinite()


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())
