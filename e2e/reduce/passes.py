"""The order in which a sketch is shrunk: calls, outputs, operations, then sizes and values."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from e2e.reduce import edits, resizing
from e2e.reduce.failure import WrongValue
from e2e.reduce.search import Search
from e2e.sketch import syntax
from e2e.sketch.records import Call, Method, Sketch


def shrink(search: Search) -> None:
    shrink_structure(search)
    before = search.best
    _first_accepted(search, resizing.smaller)
    _first_accepted(search, resizing.simpler, most=2 * len(dict(search.best.sketch.inputs())))
    if search.best is not before:
        shrink_structure(search)
    _tidy_names(search)


def shrink_structure(search: Search) -> None:
    """Until no single call, result or step can go."""
    _fewer_calls(search)
    _slice(search)
    while True:
        before = search.best
        for each in (_locate, _slice, _last_steps, _fewer_steps, _fewer_results, _plainer):
            each(search)
        _fewer_calls(search)
        if search.best is before:
            return


def _fewer_calls(search: Search) -> None:
    def drop(indices: Sequence[int]) -> bool:
        return search.accepts(edits.without_calls(search.trials, search.best.sketch, indices))

    count = len(search.best.sketch.calls)
    if mismatches := search.best.result.mismatches:
        drop(range(mismatches[0].call, count))
    _in_chunks(lambda: len(search.best.sketch.calls), drop)


def _slice(search: Search) -> None:
    """Of a wrong answer, keep one wrong value and what it depends on."""
    best = search.best
    if (wrong := best.failure.wrong) is None:
        return
    key = best.sketch.calls[-1].method
    method = best.sketch.methods[key]
    results = [result for result in method.results if wrong.returned and result == wrong.name][:1]
    lone = best.sketch.with_method(key, replace(method, results=results))
    # Across calls, a value may also depend on whatever the last call left in the state.
    carried = best.sketch.state if len(best.sketch.calls) > 1 else ()
    needed = edits.needed_steps(method, best.facts[key], [wrong.name, *carried])
    rest = set(range(len(method.steps))) - needed
    sliced = edits.without_steps(search.trials, lone, best.facts[key], key, rest, expose=False)
    if not search.accepts(sliced):
        search.accepts(lone.pruned())


def _locate(search: Search) -> None:
    """Bisect for the shortest prefix of the last call that goes wrong."""
    key = search.best.sketch.calls[-1].method
    good = 0
    while (bad := len(_method(search, key).steps)) - good > 1:
        best, middle = search.best, (good + bad) // 2
        later = replace(best.sketch.methods[key], steps=best.sketch.methods[key].steps[middle:])
        used = {best.facts[key].owners.get(name) for name in later.reads()}

        def feeds(wrong: WrongValue, used: set[str | None] = used) -> bool:
            return wrong.returned or wrong.name in used

        if not search.accepts(edits.prefix(best.sketch, best.facts[key], key, middle), None, feeds):
            good = middle
    search.culprit = next(reversed(_method(search, key).steps), None)


def _last_steps(search: Search) -> None:
    """After `_locate`, the last step or two are often all that it takes."""
    key = search.best.sketch.calls[-1].method
    count = len(_method(search, key).steps)
    any(_cut(search, key, range(count - kept)) for kept in (1, 2, 4) if kept < count)


def _fewer_steps(search: Search) -> None:
    for key in list(search.best.sketch.methods):
        _fewer_steps_of(search, key)


def _fewer_steps_of(search: Search, key: str) -> None:
    def drop(indices: Sequence[int]) -> bool:
        return _cut(search, key, indices) or _bypass(search, key, indices)

    _in_chunks(lambda: len(_method(search, key).steps), drop)


def _cut(search: Search, key: str, indices: Sequence[int]) -> bool:
    best = search.best
    wrong, method = best.failure.wrong, best.sketch.methods[key]
    lost = {name for index in indices for name in method.steps[index].binds}
    if wrong and wrong.returned and wrong.name in lost - best.sketch.state.keys():
        return False
    return search.accepts(
        edits.without_steps(
            search.trials, best.sketch, best.facts[key], key, set(indices), expose=wrong is None
        )
    )


def _bypass(search: Search, key: str, indices: Sequence[int]) -> bool:
    best = search.best
    if (edited := edits.bypassed(best.sketch, best.facts[key], key, indices)) is None:
        return False
    failure = best.failure
    for old, new in edited[1].items():
        failure = failure.following(old, new)
    return search.accepts(edited[0], failure)


def _fewer_results(search: Search) -> None:
    for key in list(search.best.sketch.methods):

        def drop(indices: Sequence[int], key: str = key) -> bool:
            method, wrong = _method(search, key), search.best.failure.wrong
            kept = [result for index, result in enumerate(method.results) if index not in indices]
            if wrong and wrong.returned and wrong.name in set(method.results) - set(kept):
                return False
            edited = search.best.sketch.with_method(key, replace(method, results=kept))
            return search.accepts(edited.pruned())

        _in_chunks(lambda key=key: len(_method(search, key).results), drop)  # type: ignore[misc]


def _plainer(search: Search) -> None:
    """Static sizes, plain strides, all workarounds, positive dimensions, and no state."""
    sketch = search.best.sketch
    static = {key: replace(method, dynamic={}) for key, method in sketch.methods.items()}
    search.accepts(replace(sketch, methods=static))
    search.accepts(search.best.sketch.with_inputs(lambda _, data: replace(data, strides=None)))
    search.accepts(replace(search.best.sketch, without=()))
    for key in sketch.methods:
        for index in range(len(_method(search, key).steps)):
            search.accepts(
                edits.counted_from_start(search.best.sketch, search.best.facts[key], key, index)
            )
    for name in list(sketch.state) if len(sketch.calls) == 1 else ():
        if edited := edits.state_as_argument(search.best.sketch, name):
            search.accepts(edited[0], search.best.failure.following(name, edited[1]))


def _tidy_names(search: Search) -> None:
    """One method is `forward`, and generated names count from 1."""
    sketch, failure = search.best.sketch, search.best.failure
    if len(sketch.methods) > 1:
        return
    (method,) = sketch.methods.values()
    own = [name for name in (*method.parameters, *method.binds()) if name not in sketch.state]
    made = [name for name in own if name[0] in "tc" and name[1:].isdigit()]
    taken = {*own, *(name.removeprefix(syntax.STATE) for name in sketch.state)} - set(made)
    names: dict[str, str] = {}
    for stem, group in itertools.groupby(made, lambda n: "a" if n in method.parameters else "t"):
        free = (f"{stem}{n}" for n in itertools.count(1) if f"{stem}{n}" not in taken)
        names |= dict(zip(group, free, strict=False))
    calls = [
        Call("forward", {names.get(name, name): data for name, data in call.arguments.items()})
        for call in sketch.calls
    ]
    if failure.wrong:
        failure = failure.following(
            failure.wrong.name, names.get(failure.wrong.name, failure.wrong.name)
        )
    search.accepts(
        replace(sketch, methods={"forward": method.renamed(names)}, calls=calls), failure
    )


def _first_accepted(
    search: Search, candidates: Callable[[Sketch], Iterator[Sketch]], most: int = 1000
) -> None:
    for _ in range(most):
        if not any(map(search.accepts, candidates(search.best.sketch))):
            return


def _in_chunks(count: Callable[[], int], drop: Callable[[Sequence[int]], bool]) -> None:
    """Delta debugging: try to drop halves, then quarters and so on, from the end backwards."""
    size = count()
    while size:
        size = max(1, min(size, count()) // 2)
        end = count()
        while end > 0:
            start = max(0, end - size)
            drop(range(start, end))
            end = min(start, count())
        size *= size > 1


def _method(search: Search, key: str) -> Method:
    """An edit may have left nothing of a method."""
    return search.best.sketch.methods.get(key, Method((), (), ()))
