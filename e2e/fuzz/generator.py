"""Generating programs, in the worker. A seed, a number and a bias always give the same one."""

import functools
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from e2e.errors import UserError
from e2e.fuzz import focus, moves
from e2e.fuzz.draft import Draft, Maker, Sizes, Unfit, is_tame, some_values
from e2e.fuzz.features import ARGUMENT, features_of, loosened
from e2e.fuzz.gradients import differentiated
from e2e.fuzz.operands import filled
from e2e.fuzz.operators import COMMON, OPERATORS, Operator
from e2e.fuzz.steering import Bias, Pattern
from e2e.sketch.records import Call, Facts, InitialState, Method, Sketch
from e2e.sketch.worker.evaluation import facts, scopes

_DTYPES = {"float32": 30, "int64": 2, "int32": 2, "float64": 2, "float16": 2, "bfloat16": 1}
_STYLES = {"pure": 6, "writing": 3, "gradients": 1}
_COMMON_WEIGHT = 12
_MOST_ATTEMPTS = 2000
_ROWS = Counter(operator.name for operator in OPERATORS)
_REDUCTIONS = [operator for operator in OPERATORS if operator.family == "reduction"]
_ELEMENTWISE = [operator for operator in OPERATORS if operator.family == "elementwise"]
_BROADCASTS = [operator for operator in OPERATORS if "{left}" in operator.call]


def generate(
    seed: int, number: int, bias: Bias, operators: Sequence[str] = ()
) -> tuple[Sketch, Mapping[str, Facts]]:
    """If there are `operators`, such as `aten.add`, the program is a pure one that calls one."""
    rng = random.Random(f"{seed}/{number}")
    (style,) = rng.choices(list(_STYLES), list(_STYLES.values()))
    style = "pure" if operators else style
    # Drawn once, or trying again would wear each pattern down.
    avoided = [pattern for pattern, chance in bias.avoided.items() if rng.random() < chance]
    for attempt in range(1, _MOST_ATTEMPTS):
        try:
            sketch = _Generator(rng, style, bias.tried, avoided, operators).sketch()
            found = facts(sketch) if _tame(sketch) else None
        except (Unfit, RuntimeError, ValueError, IndexError):
            found = None
        if found and not _has_any(sketch, found, avoided):
            return sketch, found
        if attempt % 10 == 0:  # Whatever the backend cannot do, there must be a program.
            avoided = rng.sample(avoided, len(avoided) // 2)
    raise UserError(f"no program with {' or '.join(operators) or 'any operator'} has modest values")


class _Generator:
    def __init__(
        self,
        rng: random.Random,
        style: str,
        tried: Mapping[tuple[str, str], int],
        avoided: Sequence[Pattern],
        operators: Sequence[str],
    ) -> None:
        self._rng, self._style, self._tried, self._operators = rng, style, tried, operators
        self._shunned = {name for pattern in avoided if len(pattern) == 1 for name in pattern}
        (self._dtype,) = rng.choices(list(_DTYPES), list(_DTYPES.values()))
        self._sizes = Sizes(rng)
        count = rng.choice((0, 0, 1, 1, 2)) if style == "writing" else 0
        self._state = {
            f"self.s{number}": InitialState(
                "parameter" if rng.random() < 0.05 else "buffer",
                some_values(rng, self._dtype, self._sizes.shape()),
            )
            for number in range(1, count + 1)
        }

    def sketch(self) -> Sketch:
        rng = self._rng
        names = ["forward", "other"] if self._state and rng.random() < 0.25 else ["forward"]
        drafted = {name: self._method(len(names)) for name in names}
        order = [*names, *rng.choices(names, k=rng.randint(1, 1 + bool(self._state)))]
        calls = [Call(n, {p: make({}) for p, make in drafted[n][1].items()}) for n in order]
        sketch = Sketch({name: m for name, (m, _) in drafted.items()}, calls, self._state).pruned()
        if self._style == "gradients" or rng.random() > 0.12 or not sketch.calls:
            return sketch
        return _with_dynamic_size(sketch, drafted[sketch.calls[-1].method][1])

    def _method(self, methods: int) -> tuple[Method, Mapping[str, Maker]]:
        rng = self._rng
        draft = Draft(rng, self._dtype, self._sizes, {n: h.data for n, h in self._state.items()})
        draft.argument(self._sizes.shape())
        chosen: list[moves.Move] = [self._compute] * 8 + [self._spread, rng.choice(moves.VIEWS)]
        length = rng.randint(2, 4) if self._style == "gradients" else rng.randint(6, 14)
        if self._style == "writing":
            # A few kinds of move for each program, so that no common fault hides all the others.
            chosen = [*chosen[:3], *rng.sample(moves.VIEWS, 2), *rng.sample(moves.WRITES, 2)]
            length = rng.randint(4, 10) // methods
            if rng.random() < 0.1:
                buffers = [name for name, held in self._state.items() if held.kind == "buffer"]
                chosen.append(functools.partial(moves.rebind, buffers=buffers))
        if self._operators:
            focus.apply(draft, self._operators, functools.partial(self._led_in, draft))
            length = len(draft.steps) + rng.randint(1, 5)
        for _ in range(4 * length):
            if len(draft.steps) < length:
                with draft.trying():
                    rng.choice(chosen)(draft)
        # A write does not use up its target, whose new value is yet to be looked at.
        read = {name for step in draft.steps for name in step.reads}
        read -= {step.reads[0] for step in draft.steps if not step.binds}
        made = [name for name in draft.pool if name.startswith("t")]
        results = [name for name in made if name not in read or rng.random() < 0.1]
        if self._style == "writing":
            results += [name for name in draft.pool if name not in made and rng.random() < 0.05]
        method = Method(list(draft.makers), draft.steps, results)
        return differentiated(draft, method) if self._style == "gradients" else method, draft.makers

    def _led_in(self, draft: Draft, x: str) -> str:
        """Often the result of an elementwise operator on `x`, with which a compiler may fuse."""
        if self._rng.random() < 0.5 and draft.dtype_of(x) != "bool":
            with draft.trying():
                made = self._apply(draft, x, _ELEMENTWISE)
                if (draft[made].shape, draft[made].dtype) == (draft[x].shape, draft[x].dtype):
                    return made
        return x

    def _compute(self, draft: Draft) -> None:
        self._apply(draft, draft.pick(), OPERATORS)

    def _spread(self, draft: Draft) -> None:
        """Reduce a tensor and broadcast the result again, as normalisations and distances do."""
        reduced = self._apply(draft, draft.pick(lambda t: t.dim() > 1), _REDUCTIONS)
        self._apply(draft, reduced, _BROADCASTS)

    def _apply(self, draft: Draft, x: str, operators: Sequence[Operator]) -> str:
        """More likely an operator that has not yet followed the one that made `x`."""
        maker = next((step.operator for step in draft.steps if x in step.binds), ARGUMENT)
        dtype = draft.dtype_of(x)
        kind = "f" if "float" in dtype else dtype[0]
        fitting = [
            operator
            for operator in operators
            if kind in operator.takes and draft[x].dim() >= operator.least_rank
            if self._shunned.isdisjoint((operator.name, f"{operator.name}:{dtype}"))
        ]
        weights = [
            (_COMMON_WEIGHT if each.name in COMMON else 1)
            / (1 + 3 * min(self._tried.get((maker, each.name), 0), 2))
            / _ROWS[each.name]
            for each in fitting
        ]
        (operator,) = self._rng.choices(fitting, weights)
        name = draft.let(filled(draft, x, operator.call))
        # Whether these copy is not defined, or the elements of the result overlap.
        if any(draft.aliased(name, operand) for operand in draft.steps[-1].reads):
            draft.read_only |= {name} if operator.name != "unsqueeze" else set()
        return name


def _with_dynamic_size(sketch: Sketch, makers: Mapping[str, Maker]) -> Sketch:
    """One size is dynamic wherever the last call's arguments have it."""
    last = sketch.calls[-1]
    method, shapes = sketch.methods[last.method], {n: d.shape for n, d in last.arguments.items()}
    size = next((size for shape in shapes.values() for size in shape if size > 1), 0)
    dynamic = {
        name: [d for d, n in enumerate(shape) if n == size] for name, shape in shapes.items()
    }
    sketch = sketch.with_method(last.method, replace(method, dynamic=dynamic))
    larger = Call(last.method, {name: makers[name]({size: size + 3}) for name in shapes})
    varied = replace(sketch, calls=[*sketch.calls[:-1], larger])
    return varied if facts(varied) else sketch


def _tame(sketch: Sketch) -> bool:
    for _, method, scope in scopes(sketch):
        for step in method.steps:
            scope.run(step.code)
            if not all(is_tame(scope[name]) for name in (*step.reads, *step.binds)):
                return False
    return bool(sketch.calls)


def _has_any(sketch: Sketch, found: Mapping[str, Facts], patterns: Sequence[Pattern]) -> bool:
    features = features_of(sketch, found)
    features |= loosened(features)
    return any(pattern <= features for pattern in patterns)
