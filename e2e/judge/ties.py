"""Finding the answers that compiled code gave where PyTorch leaves them open.

Eager is run with many other answers, which shows which visible elements follow which pick. From
compiled code's values of those, its picks are read, and eager is made to give the same if it may.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from e2e.judge.choices import FIRST, LAST, Choices, Pick, Wish
from e2e.judge.closeness import differing
from e2e.judge.reruns import Reruns, Run
from e2e.reference.values import Place, as_tensor

_SAMPLES, _ROUNDS = 24, 4
_MOST_PAIRS = 4e7
"""Of a visible element and a pick, beyond which only indices that are visible are followed."""


@dataclass(frozen=True)
class Answers:
    expected: Run
    """Eager's run with compiled code's answers, as far as they are known and permitted."""
    others: Sequence[Run] = ()
    """Runs that differ in the answers that could not be told."""

    def doubts(self, number: int, place: Place, actual: Tensor) -> tuple[Tensor, Tensor]:
        """The elements that some permitted answer gives, and those that have too many to tell."""
        stacked = _stacked(self.others, number, place, actual)
        if stacked is None:
            return torch.tensor(False), torch.tensor(False)
        seen = ~differing(stacked, actual.expand_as(stacked)).all(0)
        # A value that came up only once suggests that there are others, which never did.
        rare = torch.stack([(stacked == each).sum(0) == 1 for each in stacked]).any(0)
        return seen, rare & ~seen


def find_answers(reruns: Reruns, actual: Run) -> Answers | None:
    """None if nothing was open."""
    wishes: dict[Pick, Wish] = {}
    answers = None
    for _ in range(_ROUNDS):
        samples: list[tuple[Run, Choices]] = []
        for seed in (FIRST, LAST, *range(_SAMPLES)):
            run = reruns.run(choices := Choices(seed, wishes))
            if not choices.open:
                return answers
            if run and _agrees(run, actual):
                reruns.answer_as(seed, wishes)
                return Answers(run)
            samples += [(run, choices)] if run else []
        if not samples:
            return answers
        reruns.answer_as(FIRST, wishes)
        answers = Answers(samples[0][0], [run for run, _ in samples])
        further = wishes | dict(_wishes(samples, actual))
        if further == wishes:
            break
        wishes = further
    return answers


def _agrees(run: Run, actual: Run) -> bool:
    return not any(
        differing(stacked[0], given).any()
        for number, place, given in _tensors(actual)
        if (stacked := _stacked([run], number, place, given)) is not None
    )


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
