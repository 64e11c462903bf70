"""The rules by which a seed is varied. Each gives candidates, of which eager accepts some."""

import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import torch

from e2e.operators import options, values
from e2e.operators.calls import DTYPES, Call, Operand
from e2e.operators.programs import VIEWS, is_in_place, is_pointwise, resized
from e2e.operators.seeds import Seeds, seeds_of
from e2e.operators.validity import results_of
from e2e.torch_internals import schemas

RULES = (
    *("dtype", "mixed", "scalar", "options", "index"),
    *("size", "long", "dynamic", "view", "constant"),
)
_PAIRS = (
    *(("i64", "u8"), ("u8", "i8"), ("f32", "u8"), ("bool", "i32")),
    *(("f16", "i64"), ("bf16", "f32")),
)
_SCALARS = (("f64", 0.1), ("f16", 0.1), ("i64", 2**32 + 1), ("i32", 2.5), ("u8", 200))
"""Each dtype with a number that is easily given the wrong one."""
_LONG, _LONGER = 4100, 70_000
"""A sum in f16 stalls at 2,048 terms, and their count overflows at 65,504."""
_UNCHECKED = re.compile(
    r"embedding_bag|_weight_norm|_unsafe|unpool|_trilinear|leave\.Tensor|native_\w+_norm"
)
"""Eager trusts that their sizes fit each other, and else reads outside them."""
_ORDERED = ("offsets", "boundaries", "sorted_sequence", "bins")
_SOLVERS = re.compile(r"linalg_(?!\w*(vector_norm|cross))|svd|lu_|cholesky|inverse|qr|solve|det\b")
"""A singular or non-finite matrix has no defined answer, and may crash LAPACK."""
_MOST_DYNAMIC = 5
"""Dimensions in one call. Export takes some 30 ms for each."""


def calls_of(operator: str) -> list[tuple[str, Call]]:
    """All calls of an operator such as `aten.add`, each with its rule. None is there twice."""
    found: dict[str, tuple[str, Call]] = {}
    for seeds in seeds_of(operator):
        for rule, call in _Variations(seeds).calls():
            found.setdefault(str(call), (rule, call))
    return list(found.values())


def is_valid(call: Call) -> bool:
    return results_of(call) is not None


class _Variations:
    def __init__(self, seeds: Seeds) -> None:
        first = seeds.calls[0]
        self._pointwise = is_pointwise(first.function)
        self._in_place = is_in_place(first.function)
        self._brief = seeds.rare or self._in_place
        self._windowed = options.has_window(first)
        self._composite = schemas.is_composite(schemas.overload(first.function))
        self._seeds = [_spread(each) if self._pointwise else each for each in seeds.calls]
        self._first = self._seeds[0]
        self._draws = random.Random(first.tested)

    def calls(self) -> Iterator[tuple[str, Call]]:
        usual = ("plain", "round", "nonfinite")
        yield from self._filled("dtype", self._dtypes(), usual if self._brief else values.KINDS)
        if self._in_place:
            yield from self._filled("view", self._some(self._forms(VIEWS), 1))
        if self._brief:
            return
        varied = [*self._seeds[1:], *self._options()]
        yield from self._filled("mixed", self._mixed(), (*usual, "huge"))
        yield from self._filled("scalar", self._scalars(), (*usual, "huge"))
        yield from self._filled("options", varied, usual)
        yield from self._filled("options", _without_statistics(self._first), usual)
        yield from self._filled("options", self._flags_in_half(), (*usual, "huge"))
        yield from self._filled("index", self._indices(), usual)
        yield from self._filled("size", self._sizes(), usual[:2])
        yield from self._filled("long", self._long())
        yield from self._filled("dynamic", self._dynamic(varied))
        if not self._first.backward:  # Autograd decides how its operands lie.
            yield from self._filled("view", self._views(), usual)
            yield from self._filled("constant", self._constants())

    def _filled(
        self, rule: str, calls: Iterable[Call], kinds: Sequence[str] = ("plain",)
    ) -> Iterator[tuple[str, Call]]:
        """Each with those kinds of values. They share a program, and so cost little."""
        for call in filter(is_valid, calls):
            dtypes = [operand.dtype for operand in call.data]
            free = any(o.size > 1 and (self._pointwise or not o.within) for o in call.data)
            free = free and not _SOLVERS.search(call.function)
            yield rule, call
            for kind in values.kinds_for(dtypes, self._pointwise)[1:] if free else ():
                tries = [kind, "nonzero"] if kind == "huge" else [kind]
                filled = (replace(call, values=each) for each in tries if kind in kinds)
                yield from ((rule, each) for each in itertools.islice(filter(is_valid, filled), 1))

    def _some(self, calls: Iterable[Call], count: int) -> list[Call]:
        """Valid ones, drawn by lot so that operators which are lowered alike differ in theirs."""
        candidates = list(calls)
        self._draws.shuffle(candidates)
        return list(itertools.islice(filter(is_valid, candidates), count))

    def _dtypes(self) -> Iterator[Call]:
        first, own = self._first, (self._first.data or [Operand("f32")])[0].dtype
        labels = [own, "i64" if self._in_place else "bf16"] if self._brief else list(DTYPES)
        if not (self._brief or self._pointwise):
            # What moves or reduces values treats these as it does their neighbours.
            spared = ["i16", "c64", *self._draws.sample(["f64", "i32", "i8"], 2)]
            labels = [label for label in labels if label == own or label not in spared]
        names = [each.name for each in schemas.parameters(first.function)]
        for label in labels:
            if not first.data and "dtype" in names:
                yield first.having(dtype=DTYPES[label])
            elif first.function == "aten._to_copy.default":
                yield from (_as(first, label).having(dtype=dtype) for dtype in DTYPES.values())
            else:
                yield _as(first, label)

    def _mixed(self) -> Iterator[Call]:
        if len(self._first.data) < 2 or self._first.backward:
            return
        for first, rest in _PAIRS:
            call = _as(self._first, first)
            yield call.with_data(lambda n, operand, r=rest: operand(dtype=r) if n else operand)  # type: ignore[misc]

    def _scalars(self) -> Iterator[Call]:
        """A Python number may stand for `other` even where the schema has a tensor."""
        names = [
            each.name
            for each in schemas.parameters(self._first.function)
            if each.name in self._first.arguments and not each.is_list
            if each.kind == "number" or (each.name == "other" and self._pointwise)
        ]
        moves = self._pointwise or {"value", "fill_value"}.intersection(names)
        for label, number in _SCALARS if names and moves and not self._first.backward else ():
            yield _as(self._first, label).having(**{names[0]: number})

    def _options(self) -> Iterator[Call]:
        count = sum(map(len, options.choices(self._first).values()))
        if not self._windowed or self._composite:
            count = min(count // 2 + 1, 8 if self._windowed else 6)
        # Eager writes out of bounds if its `dim` is not that of its weights.
        return options.combined(
            self._seeds, count * ("_weight_norm" not in self._first.function), is_valid
        )

    def _flags_in_half(self) -> Iterator[Call]:
        """A flag such as `training` picks another formula, which has its own precision."""
        flags = [n for n, v in options.choices(self._first).items() if v[0] is False]
        if self._first.data and not self._pointwise and _adds_up_anywhere(self._first):
            for name in (name for name in flags if name != "keepdim"):
                yield _as(self._first, "f16").having(**{name: not self._first.arguments.get(name)})

    def _indices(self) -> Iterator[Call]:
        """Counted from the end, and in 32 bits."""

        def changed(change: Callable[[Operand], Operand]) -> Call:
            return self._first.with_operands(lambda o: change(o) if _is_index(o) else o)

        if any(map(_is_index, self._first.operands)):
            yield changed(lambda o: o(dtype="i32"))
            if "index" in self._first.function or "take" in self._first.function:
                yield changed(lambda o: o(given=tuple(-1 - n for n in o.given or ())))

    def _sizes(self) -> Iterator[Call]:
        first = self._first
        if self._pointwise:
            shapes: Sequence[Sequence[tuple[int, ...]]]
            shapes = [[()], [(0, 3)]] if len(first.data) < 2 else [[(3, 1), (1, 4)], [(3,), ()]]
            yield from self._some((_shaped(first, each) for each in shapes), len(first.data[:2]))
            return
        if _UNCHECKED.search(first.function):
            return
        yield from self._some((resized(first, {size: 0}) for size in _sizes_in(first)), 1)
        seeds = self._seeds if self._windowed else [first]
        ones = [resized(seed, {size: 1}) for seed in seeds for size in _sizes_in(seed)]
        yield from self._some(ones, 1)
        narrowed = [each for seed in seeds for each in _with_one_dimension_of_1(seed)]
        yield from self._some(narrowed, 8 if self._windowed and not self._composite else 1)

    def _long(self) -> Iterator[Call]:
        """One size so long, and values so alike, that a narrow accumulator shows."""
        if self._pointwise:
            return
        for label in ("f16", "bf16"):
            for seeds in (self._seeds, _without_statistics(self._first)):
                long = (call for seed in seeds for call in _lengthened(_as(seed, label)))
                yield from itertools.islice(long, 1)

    def _dynamic(self, varied: Sequence[Call]) -> Iterator[Call]:
        if self._pointwise:
            shapes = [(3, 4), (4,)] if len(self._first.data) > 1 else [(3,)]
            yield from _made_dynamic(_shaped(self._first, shapes))
            return
        yield from _made_dynamic(self._first)
        others = (each for call in self._some(varied, 6) for each in _made_dynamic(call))
        yield from itertools.islice(others, 4 if self._windowed and not self._composite else 1)

    def _forms(self, forms: Sequence[str]) -> Iterator[Call]:
        """With the first operand in each form that its rank allows."""
        rank = len(self._first.data[0].shape) if self._first.data else -1
        for form in forms:
            if rank >= {"transposed": 2, "channels_last": 4}.get(form, 1):
                yield self._first.with_data(lambda n, o, f=form: o if n else o(form=f))  # type: ignore[misc]

    def _views(self) -> Iterable[Call]:
        strided = "stride" in self._first.function or "memory_format" in self._first.arguments
        return self._some(self._forms(VIEWS), len(VIEWS) if strided else 1)

    def _constants(self) -> Iterable[Call]:
        """Folders mostly work on constants whose elements are all equal."""
        first = _shaped(self._first, [(3,)]) if self._pointwise else self._first
        if not first.data or sum(operand.size for operand in first.data) > 200:
            return []
        calls = [
            _as(first, label).with_data(lambda _, o, f=form: o(form=f))  # type: ignore[misc]
            for form, label in (("splat", "f32"), ("splat", "i64"), ("constant", "f32"))
        ]
        return self._some(calls, 2 if self._pointwise else 1)


def _as(call: Call, label: str) -> Call:
    """With all data in that dtype, and its numbers whole if it is."""
    dtype = DTYPES[label]
    whole = {
        each.name: (round(value) or 2) if dtype.is_signed else abs(round(value)) or 2
        for each in schemas.parameters(call.function)
        if each.kind == "number" and not (dtype.is_floating_point or dtype.is_complex)
        if isinstance(value := call.arguments.get(each.name), int | float) and abs(value) < 1e9
    }
    return call.having(**whole).with_data(lambda _, operand: operand(dtype=label))


def _without_statistics(call: Call) -> list[Call]:
    """The running mean and variance of a normalisation can only go together."""
    has = call.arguments.get("running_mean") is not None
    return [call.having(running_mean=None, running_var=None)] if has else []


def _spread(call: Call) -> Call:
    """A pointwise call with room for every pair of values."""
    spread = call.with_operands(lambda operand: operand[values.SIDE, values.SIDE])
    return spread if is_valid(spread) else call


def _shaped(call: Call, shapes: Sequence[tuple[int, ...]]) -> Call:
    """The last shape is also that of any further operands."""
    each = itertools.chain(shapes, itertools.repeat(shapes[-1]))
    return call.with_operands(lambda operand: operand[next(each)])


def _sizes_in(call: Call) -> list[int]:
    """Those that may change. Repeating what is sorted would leave it unsorted."""
    fixed = {
        n for name in _ORDERED if (o := call.arguments.get(name)) for n in getattr(o, "shape", ())
    }
    sizes = (n for operand in call.operands for n in operand.shape if n > 1 and n not in fixed)
    return [] if "unpool" in call.function else list(dict.fromkeys(sizes))


def _is_index(operand: Operand) -> bool:
    return operand.given is not None and operand.dtype == "i64"


def _with_one_dimension_of_1(call: Call) -> Iterator[Call]:
    """In one operand after the first, which then broadcasts or is a flat kernel."""
    for at, operand in list(enumerate(call.data))[1:]:
        for dim in range(len(operand.shape)) if len(operand.shape) > 1 else ():
            shape = (*operand.shape[:dim], 1, *operand.shape[dim + 1 :])
            if shape != operand.shape:
                yield call.with_data(lambda n, o, a=at, s=shape: o[s] if n == a else o)  # type: ignore[misc]


def _lengthened(seed: Call) -> Iterator[Call]:
    """Along each size over which the operator adds up, with the other sizes small."""
    seed = seed.with_data(lambda _, operand: operand(within=(0.25, 0.75)))
    for size in reversed(_sizes_in(seed)):
        call = seed
        for other in _sizes_in(seed):
            if other != size and other > 2 and size != 2:
                smaller = resized(call, {other: 2})
                call = smaller if is_valid(smaller) else call
        if _adds_up(call, size):
            dims = [operand.shape.count(size) for operand in call.operands]
            lengths = [_LONGER] if sum(dims) == 1 else []
            for length in (*lengths, _LONG):
                long = resized(call, {size: round(length ** (1 / max(dims)))})
                if sum(operand.size for operand in long.operands) < 600_000 and _is_finite(long):
                    yield long
                    break


def _is_finite(call: Call) -> bool:
    """Where eager's own sum overflows, it is no judge of one that does not."""
    results = results_of(call)
    return results is not None and all(each.isfinite().all() for each in results)


def _adds_up(call: Call, size: int) -> bool:
    """Whether its results depend on all of that dimension, and are no mere choice of elements."""
    longer = resized(_as(call, "f64"), {size: 4 * size})
    short, long = results_of(call), results_of(longer)
    if not (short and long and longer.data and long[0].is_floating_point()):
        return False
    given = values.filled(longer.data[0], "plain", 0, False)
    computes = not torch.isin(long[0][long[0] != 0], given).all()
    reduces = any(a.shape == b.shape for a, b in zip(short, long, strict=False))
    return computes and (reduces or any(w in call.tested for w in ("norm", "softmax", "cum")))


def _adds_up_anywhere(call: Call) -> bool:
    return any(_adds_up(call, size) for size in _sizes_in(call))


def _made_dynamic(call: Call) -> Iterator[Call]:
    """With as many sizes dynamic as eager lets grow, the last ones first."""
    for size in reversed(_sizes_in(call)):
        grown = replace(call, grown=(*call.grown, size))
        dims = sum(n in grown.grown for operand in call.operands for n in operand.shape)
        if (dims <= _MOST_DYNAMIC or not call.grown) and is_valid(grown):
            call = grown
    if call.grown:
        yield call
