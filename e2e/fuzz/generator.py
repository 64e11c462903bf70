"""Generating programs, in the worker. A seed and a number always give the same one."""

import functools
import random
from collections.abc import Mapping

from e2e.fuzz import moves
from e2e.fuzz.draft import Draft, Maker, Unfit, counting, some_shape
from e2e.reduce.sketch import Call, Held, Method, Sketch
from e2e.reduce.worker.evaluation import scopes

_DTYPES = {"float32": 7, "int64": 1, "int32": 1, "float64": 1}
# Whole numbers below this are exact in every dtype, and the comparison's relative tolerance
# for floats cannot hide an error of one in them.
_LARGEST = 5000


def generate(seed: int, number: int) -> Sketch:
    rng = random.Random(f"{seed}/{number}")
    while not _exact(sketch := _sketch(rng)):
        pass
    return sketch


def _sketch(rng: random.Random) -> Sketch:
    (dtype,) = rng.choices(list(_DTYPES), list(_DTYPES.values()))
    state = {
        f"self.s{number}": Held(
            "parameter" if rng.random() < 0.05 else "buffer", counting(rng, dtype, some_shape(rng))
        )
        for number in range(1, rng.choice((0, 0, 1, 1, 2)) + 1)
    }
    names = ["forward", "other"] if state and rng.random() < 0.25 else ["forward"]
    drafted = {name: _method(rng, dtype, state, 7 // len(names)) for name in names}
    order = [*names, *rng.choices(names, k=rng.randint(1, 2))]
    calls = [Call(name, {p: make() for p, make in drafted[name][1].items()}) for name in order]
    return Sketch({name: method for name, (method, _) in drafted.items()}, calls, state).pruned()


def _method(
    rng: random.Random, dtype: str, state: Mapping[str, Held], most: int
) -> tuple[Method, Mapping[str, Maker]]:
    draft = Draft(rng, dtype, {name: held.data for name, held in state.items()})
    first = draft.argument(some_shape(rng))
    # A few kinds of move for each program, so that no common fault hides all the others.
    writes = rng.sample(moves.WRITES, 2)
    chosen = [*rng.sample(moves.VIEWS, 2), *rng.sample(moves.COPIES, rng.randint(1, 2)), *writes]
    if rng.random() < 0.1:
        buffers = [name for name, held in state.items() if held.kind == "buffer"]
        chosen.append(functools.partial(moves.rebind, buffers=buffers))
    for move in [*rng.choices(chosen, k=rng.randint(1, most)), writes[0], rng.choice(chosen)]:
        try:
            move(draft)
        except Unfit:
            continue
    read = {name for step in draft.steps for name in step.reads}
    made = [name for name in draft.pool if name.startswith("t")]
    results = [name for name in made if name not in read or rng.random() < 0.25]
    results += [name for name in draft.pool if name not in made and rng.random() < 0.05]
    dynamic = {first: (0,)} if rng.random() < 0.1 else {}
    return Method(list(draft.makers), draft.steps, results, dynamic), draft.makers


def _exact(sketch: Sketch) -> bool:
    for _, method, scope in scopes(sketch):
        for step in method.steps:
            scope.run(step.code)
            if any(scope[n].long().abs().max() >= _LARGEST for n in (*step.reads, *step.binds)):
                return False
    return sketch.operations > 0
