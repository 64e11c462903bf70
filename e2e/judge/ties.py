"""Finding the answers that compiled code gave where PyTorch leaves them open.

Eager is run with many other answers, which shows which visible elements follow which pick. From
compiled code's values of those, its picks are read, and eager is made to give the same if it may.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from e2e.judge.choices import FIRST, LAST, Choices, Pick, Wish
from e2e.judge.closeness import differing, in_double
from e2e.judge.reruns import Reruns, Run
from e2e.reference.values import Place, as_tensor

_SAMPLES, _ROUNDS = 24, 4
_STEPS, _SLACK = 200, 0.1
"""Of the search for extreme answers, and the share of their range by which it may fall short."""
_MOST_PAIRS = 4e7
"""Of a visible element and a pick, beyond which only indices that are visible are followed."""


@dataclass(frozen=True)
class Answers:
    expected: Run
    """Eager's run with compiled code's answers, as far as they are known and permitted."""
    others: Sequence[Run] = ()
    """Runs that differ in the answers that could not be told."""
    vary: Callable[[int, Choices | None, float], tuple[Run | None, Choices]] | None = None
    """Runs with a share of those answers changed, given a seed."""

    def doubts(
        self, number: int, place: Place, actual: Tensor, wrong: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The `wrong` elements that a permitted answer gives, and those that one well may."""
        stacked = _stacked(self.others, number, place, actual)
        if stacked is None:
            return torch.tensor(False), torch.tensor(False)
        seen = wrong & ~differing(stacked, actual.expand_as(stacked)).all(0)
        # A value that came up only once suggests that there are others, which never did.
        rare = torch.stack([(stacked == each).sum(0) == 1 for each in stacked]).any(0)
        unknown = wrong & rare & ~seen
        if unknown.any():
            unknown &= self._within_reach(number, place, _parts(stacked), actual, unknown)
        return seen, unknown

    def _within_reach(
        self, number: int, place: Place, stacked: Tensor, actual: Tensor, among: Tensor
    ) -> Tensor:
        """Which elements lie within what permitted answers give.

        Random answers seldom give the extremes, so answers are sought that lead towards the
        element which is furthest out. If they reach it, they vouch for those that are less so.
        """
        given = _parts(actual)
        low = stacked.where(stacked.isfinite(), math.inf).amin(0)
        high = stacked.where(stacked.isfinite(), -math.inf).amax(0)

        def beyond() -> Tensor:
            """In widths of the range that has been seen."""
            outside = (low - given).maximum(given - high) / (high - low)
            return outside.nan_to_num(math.inf, math.inf)

        hopeful = beyond().isfinite() & among[..., None]
        outlying = beyond().where(hopeful, 0).flatten()
        worst, best = int(outlying.argmax()), None
        target, gap = given.flatten()[worst], math.inf
        for step in range(_STEPS if outlying[worst] > _SLACK else 0):
            assert self.vary
            run, choices = self.vary(_SAMPLES + step, best, 2.0 ** -(step % 5))
            if (values := _stacked([run] if run else [], number, place, actual)) is None:
                continue
            values = _parts(values)[0].nan_to_num(math.nan, math.nan, math.nan)
            low, high = low.fmin(values), high.fmax(values)
            if (distance := float((values.flatten()[worst] - target).abs())) <= gap:
                best, gap = choices, distance
            if beyond().flatten()[worst] <= _SLACK:
                return (hopeful | (low == given)).all(-1)
        return ((beyond() <= _SLACK) | (low == given)).all(-1)


def find_answers(reruns: Reruns, actual: Run) -> Answers | None:
    """None if nothing was open."""
    wishes: dict[Pick, Wish] = {}
    answers = None
    for _ in range(_ROUNDS):
        samples: list[tuple[Run, Choices]] = []
        counts = []
        for seed in (FIRST, LAST, *range(_SAMPLES)):
            run = reruns.run(choices := Choices(seed, wishes))
            if not choices.open:
                return answers
            if run:
                samples.append((run, choices))
                counts.append(_differences(run, actual))
            if run and not counts[-1]:
                reruns.answer_as(seed, wishes)
                return Answers(run)
        if not samples:
            return answers
        # Rounding may keep every run from agreeing, and the nearest is then the likeliest.
        nearest, choices = samples[counts.index(min(counts))]
        known = any(wish.binding for wish in wishes.values())
        as_eager = not known and _differences(reruns.first, actual) < min(counts)
        reruns.answer_as(None if as_eager else choices.seed, wishes)
        runs, vary = [run for run, _ in samples], functools.partial(_vary, reruns, wishes)
        answers = Answers(reruns.first if as_eager else nearest, runs, vary)
        further = wishes | dict(_wishes(samples, actual))
        if further == wishes:
            break
        wishes = further
    return answers


def _vary(
    reruns: Reruns, wishes: Mapping[Pick, Wish], seed: int, like: Choices | None, share: float
) -> tuple[Run | None, Choices]:
    choices = Choices(seed, wishes, like, share)
    return reruns.run(choices), choices


def _differences(run: Run, actual: Run) -> int:
    return sum(
        int(differing(stacked[0], given).sum())
        for number, place, given in _tensors(actual)
        if (stacked := _stacked([run], number, place, given)) is not None
    )


def _parts(values: Tensor) -> Tensor:
    """With a last dimension for the parts of a complex number."""
    wide = in_double(values)
    return torch.view_as_real(wide.resolve_conj()) if wide.is_complex() else wide[..., None]


def _wishes(samples: Sequence[tuple[Run, Choices]], actual: Run) -> Iterator[tuple[Pick, Wish]]:
    runs, all_picks = [run for run, _ in samples], [choices.picks for _, choices in samples]
    if len({tuple(map(len, picks)) for picks in all_picks}) > 1 or not all_picks[0]:
        return
    names = [(n, at) for n, picks in enumerate(all_picks[0]) for at in range(len(picks))]
    picks = torch.stack([torch.cat(picks) for picks in all_picks])
    free = (picks != picks[0]).any(0)
    names, picks = [names[n] for n in free.nonzero().flatten().tolist()], picks[:, free]
    by_values = dict(zip(map(tuple, picks.T.tolist()), names, strict=True))

    visible: dict[Pick, Wish] = {}
    for number, place, given in _tensors(actual):
        if (stacked := _stacked(runs, number, place, given)) is None:
            continue
        stacked = stacked.reshape(len(runs), -1)
        varies = differing(stacked, stacked[0].expand_as(stacked)).any(0)
        stacked, given = stacked[:, varies], given.flatten()[varies]
        rest = []
        for column, (values, own) in enumerate(
            zip(stacked.T.tolist(), given.tolist(), strict=True)
        ):
            if (pick := by_values.get(tuple(values))) is None:
                rest.append(column)
            else:
                visible[pick] = Wish([int(own)] if own == own and abs(own) < 2**62 else [], True)
        if 0 < len(rest) * len(names) <= _MOST_PAIRS:
            yield from _followed(stacked[:, rest], given[rest], picks, names)
    yield from visible.items()


def _followed(
    elements: Tensor, given: Tensor, picks: Tensor, names: Sequence[Pick]
) -> Iterator[tuple[Pick, Wish]]:
    """For elements that one pick alone decides, the picks that give compiled code's values."""
    same_pick = (picks[:, None] == picks[None]).flatten(0, 1).float()
    other_value = (elements[:, None] != elements[None]).flatten(0, 1).float()
    # Equal picks must have given equal values, and often enough for that to mean something.
    telling = same_pick.sum(0) >= 2 * len(picks)
    follows = (other_value.T @ same_pick == 0) & telling
    fitting = ~differing(elements, given.expand_as(elements))
    for element, pick in follows.nonzero().tolist():
        if indices := picks[fitting[:, element], pick].unique().tolist():
            yield names[pick], Wish(indices, binding=False)


def _tensors(run: Run) -> Iterator[tuple[int, Place, Tensor]]:
    for number, places in enumerate(run):
        for place, value in places.items():
            if (tensor := as_tensor(value)) is not None:
                yield number, place, tensor


def _stacked(runs: Sequence[Run], number: int, place: Place, like: Tensor) -> Tensor | None:
    values: list[Mapping[Place, object]] = [run[number] for run in runs]
    tensors = [as_tensor(each.get(place)) for each in values]
    fitting = [
        t for t in tensors if t is not None and (t.shape, t.dtype) == (like.shape, like.dtype)
    ]
    return torch.stack(fitting) if fitting and len(fitting) == len(runs) else None
