"""Running eager with other answers where PyTorch leaves them open. Each is one that it permits.

Open are the order of equal values in an unstable sort, which of them `topk`, `kthvalue`, `median`
and `mode` point to, the order of `topk(sorted=False)`, and which write to one place wins.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from e2e.torch_internals.operators import Operator, OperatorMode

_SELECTIONS = frozenset({"sort", "topk", "kthvalue", "median", "nanmedian", "mode"})
_WRITES = frozenset({"index_put", "_index_put_impl", "scatter", "index_copy", "put"})
OPEN_OPERATORS = _SELECTIONS | _WRITES
FIRST, LAST = -1, -2
"""In place of a seed: of equal values, always take the first or the last."""

Pick = tuple[int, int]
"""One index that a selection gives: the number of the selection, and a position in its result."""


@dataclass(frozen=True)
class Wish:
    indices: Sequence[int]
    """Any of these will do."""
    binding: bool
    """Whether compiled code is known to have given it: if it is forbidden, the pick is settled."""


class Choices(OperatorMode):
    def __init__(
        self,
        seed: int,
        wishes: Mapping[Pick, Wish],
        like: "Choices | None" = None,
        share: float = 1,
    ) -> None:
        """Given others to be `like`, only a `share` of the values is ranked anew."""
        super().__init__()
        self.seed, self._share = seed, share
        self._ranks: list[Tensor] = []
        self._earlier = like._ranks if like else []
        self.picks: list[Tensor] = []
        """The indices that each selection gave, row by row."""
        self.open = False
        """Whether there was anything to choose."""
        self._generator = torch.Generator().manual_seed(abs(seed))
        self._wishes: dict[int, dict[int, Wish]] = defaultdict(dict)
        for (selection, position), wish in wishes.items():
            self._wishes[selection][position] = wish

    def run(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = operator.function(*args, **kwargs)
        if operator.name not in OPEN_OPERATORS or not (args[0].dim() and args[0].numel()):
            return result
        given = operator.bind(args, kwargs)
        if operator.name in _WRITES:
            self._rewrite(operator.name, given, result)
        elif isinstance(result, tuple) and not given.get("stable") and result[1].numel():
            self._reselect(operator, given, *result)
        return result

    def _reselect(
        self, operator: Operator, given: Mapping[str, Any], values: Tensor, indices: Tensor
    ) -> None:
        """Let the operator choose among the same values in another order."""
        source, dim = given["self"], given.get("dim", -1)
        rows = source.movedim(dim, -1).reshape(-1, source.shape[dim])
        ordered = rows.sort().values
        in_order = given.get("sorted", True)
        self.open |= not in_order or bool(_equal(ordered[:, 1:], ordered[:, :-1]).any())

        order = self._order(rows.shape)
        shuffled = rows.gather(1, order)
        if operator.name in ("sort", "topk"):
            descending = given.get("largest", operator.name == "topk") or given.get("descending")
            picked = shuffled.sort(stable=True, descending=bool(descending)).indices
            picked = picked[:, : indices.shape[dim]]
        else:
            count = [given["k"]] if operator.name == "kthvalue" else []
            picked = getattr(torch, operator.name)(shuffled, *count, 1, True)[1]
        picked = order.gather(1, picked)
        if not in_order and self.seed >= 0:
            picked = picked.gather(1, self._order(picked.shape))
        _grant(self._wishes[len(self.picks)], rows, picked, in_order)
        self.picks.append(picked.flatten())

        for output, new in ((indices, picked), (values, rows.gather(1, picked))):
            target = output.movedim(dim, -1) if output.dim() == source.dim() else output
            target.copy_(new.reshape(target.shape))

    def _rewrite(self, name: str, given: Mapping[str, Any], result: Tensor) -> None:
        """Repeat the writes in another order."""
        source = next((given[key] for key in ("values", "src", "source") if key in given), None)
        if source is None or given.get("accumulate") or "reduce" in given:
            return
        places = torch.arange(result.numel()).view(result.shape)
        if name == "scatter":
            places = places.gather(given["dim"], given["index"])
            source = source[tuple(map(slice, places.shape))]
        elif name == "index_copy":
            places = places.index_select(given["dim"], given["index"])
        elif name == "put":
            places, source = places.take(given["index"]).flatten(), source.flatten()
        else:
            places = torch.ops.aten.index(places, given["indices"])
        if places.unique().numel() == places.numel():
            return
        self.open = True
        source = source.reshape(source.shape[-places.dim() :]).expand(places.shape).flatten()
        order = self._order(torch.Size([1, places.numel()]))[0]
        winners = torch.zeros(result.numel(), dtype=torch.int64)
        winners.scatter_reduce_(0, places.flatten(), order + 1, "amax")
        wins = winners[places.flatten()] == order + 1
        flat = result.flatten().clone()
        flat[places.flatten()[wins]] = source[wins].to(result.dtype)
        result.copy_(flat.view(result.shape))

    def _order(self, shape: torch.Size) -> Tensor:
        rising = torch.arange(shape[1], dtype=torch.float64).expand(shape) / shape[1]
        ranks = rising if self.seed == FIRST else rising.flip(1)
        if self.seed >= 0:
            ranks, chance = torch.rand(2, *shape, generator=self._generator, dtype=torch.float64)
            earlier = self._earlier[len(self._ranks) :]
            if earlier and earlier[0].shape == shape:
                ranks = ranks.where(chance < self._share, earlier[0])
        self._ranks.append(ranks)
        return ranks.argsort(1)


def _grant(wishes: Mapping[int, Wish], rows: Tensor, picked: Tensor, in_order: bool) -> None:
    """Change `picked` to meet the wishes, as far as it stays a right answer."""
    by_row: dict[int, dict[int, Wish]] = defaultdict(dict)
    for position, wish in sorted(wishes.items(), key=lambda item: not item[1].binding):
        by_row[position // picked.shape[1]][position % picked.shape[1]] = wish
    for row, own in by_row.items():
        if row < len(rows):
            choice = _Row(rows[row].tolist(), picked[row].tolist(), in_order)
            refused = [at for at, wish in own.items() if not choice.settle(at, wish.indices)]
            for at in refused:
                if own[at].binding:
                    choice.settle(at, range(rows.shape[1]))
            picked[row] = torch.tensor(choice.picks)


class _Row:
    def __init__(self, values: list[Any], picks: list[int], in_order: bool) -> None:
        self.picks = picks
        self._values = [repr(value + 0) for value in values]  # NaN ties with NaN, and -0 with 0.
        self._in_order = in_order
        self._positions = {index: at for at, index in enumerate(picks)}
        self._settled: set[int] = set()

    def settle(self, at: int, indices: Sequence[int]) -> bool:
        """Put the first of `indices` that may stand at a position there, for good."""
        for index in indices:
            if not 0 <= index < len(self._values) or self._positions.get(index) in self._settled:
                continue
            free = [at] if self._in_order else set(range(len(self.picks))) - self._settled
            equal = (p for p in free if self._values[self.picks[p]] == self._values[index])
            if (place := next(equal, None)) is None:
                continue
            if index not in self._positions:
                del self._positions[self.picks[place]]
                self.picks[place], self._positions[index] = index, place
            place, other = self._positions[index], self.picks[at]
            self.picks[at], self.picks[place] = index, other
            self._positions |= {other: place, index: at}
            self._settled.add(at)
            return True
        return False


def _equal(left: Tensor, right: Tensor) -> Tensor:
    return (left == right) | ((left != left) & (right != right))
