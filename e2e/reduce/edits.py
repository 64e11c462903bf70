"""Edits to the structure of a sketch. Each gives a candidate, or None where it cannot be made."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from e2e.sketch import syntax
from e2e.sketch.records import Call, Facts, Method, Sketch
from e2e.sketch.trials import Trials


def without_calls(trials: Trials, sketch: Sketch, dropped: Collection[int]) -> Sketch | None:
    """The state starts as the dropped calls before the first kept one left it."""
    kept = [index for index in range(len(sketch.calls)) if index not in dropped]
    if not kept:
        return None
    if kept[0]:
        wanted = {sketch.calls[kept[0]].method: dict.fromkeys(sketch.state, 0)}
        if (values := trials.values(sketch, wanted)) is None:
            return None
        sketch = sketch.starting_from(values[kept[0]])
    return replace(sketch, calls=[sketch.calls[index] for index in kept]).pruned()


def without_steps(
    trials: Trials,
    sketch: Sketch,
    facts: Facts,
    key: str,
    dropped: Collection[int],
    *,
    expose: bool,
) -> Sketch | None:
    """Whatever the kept steps need of the dropped ones comes in as arguments, with its real value.

    With `expose`, what only dropped steps used is returned, so that no compiler discards it.
    """
    method = sketch.methods[key]
    kept = [(index, step) for index, step in enumerate(method.steps) if index not in dropped]
    gone = {name for index in dropped for name in method.steps[index].binds}
    gone -= sketch.state.keys()
    results = [result for result in method.results if gone.isdisjoint(syntax.reads(result))]
    if expose:
        used = {name for index in dropped for name in method.steps[index].reads}
        unread = used - {name for _, step in kept for name in step.reads}
        results += _returnable(facts, replace(method, steps=[s for _, s in kept]), unread, results)

    first_use: dict[str, int] = {}
    for index, step in kept:
        first_use = dict.fromkeys(step.reads, index) | first_use
    inputs = {*method.parameters, *(sketch.state if len(sketch.calls) == 1 else ())}
    wanted = {
        name: index
        for name, index in first_use.items()
        if name in gone
        or (
            name in inputs
            and any(facts.owners[name] in facts.writes[i] for i in dropped if i < index)
        )
    }
    if (values := trials.values(sketch, {key: wanted})) is None:
        return None
    calls = [
        Call(c.method, {**c.arguments, **v}) for c, v in zip(sketch.calls, values, strict=True)
    ]
    parameters = [*method.parameters, *sorted(gone & wanted.keys(), key=method.binds().index)]
    method = Method(parameters, [step for _, step in kept], results, method.dynamic)
    return replace(sketch.starting_from(values[0]), calls=calls).with_method(key, method).pruned()


def prefix(sketch: Sketch, facts: Facts, key: str, length: int) -> Sketch:
    """The first steps of a method, returning all that the rest would have used."""
    method = sketch.methods[key]
    head, rest = replace(method, steps=method.steps[:length]), method.steps[length:]
    gone = {name for step in rest for name in step.binds} - sketch.state.keys()
    results = [result for result in method.results if gone.isdisjoint(syntax.reads(result))]
    results += _returnable(facts, head, {name for step in rest for name in step.reads}, results)
    return sketch.with_method(key, replace(head, results=results)).pruned()


def bypassed(
    sketch: Sketch, facts: Facts, key: str, dropped: Collection[int]
) -> tuple[Sketch, Mapping[str, str]] | None:
    """Put an operand of the same type in the place of each result, which keeps chains connected.

    Also gives what each name has become.
    """
    method = sketch.methods[key]
    names: dict[str, str] = {}
    rebound = set(method.binds()) & sketch.state.keys()
    for step in (method.steps[index] for index in sorted(dropped)):
        for name in set(step.binds) - rebound:
            operands = [each for each in step.reads if each in facts.types and each not in rebound]
            same = [each for each in operands if facts.types[each] == facts.types.get(name)]
            if not same:
                return None
            names[name] = names.get(same[0], same[0])
    if not names:
        return None
    steps = [step for index, step in enumerate(method.steps) if index not in dropped]
    edited = replace(replace(method, steps=steps).renamed(names), dynamic=method.dynamic)
    return sketch.with_method(key, edited).pruned(), names


def counted_from_start(sketch: Sketch, facts: Facts, key: str, index: int) -> Sketch | None:
    """With a step's first negative argument, which is most often a dimension, made positive."""
    method = sketch.methods[key]
    step = method.steps[index]
    shapes = [facts.types[name][1] for name in step.reads if name in facts.types]
    found = syntax.NEGATIVE_ARGUMENT.search(step.code)
    if not (found and shapes) or (dim := len(shapes[0]) + int(found[2])) < 0:
        return None
    step = replace(step, code=step.code.replace(found[0], f"{found[1]}{dim}", 1))
    steps = [*method.steps[:index], step, *method.steps[index + 1 :]]
    return sketch.with_method(key, replace(method, steps=steps))


def needed_steps(method: Method, facts: Facts, names: Collection[str]) -> set[int]:
    """The steps that the final values of `names` depend on, through views and writes too."""
    wanted, needed = set(names), set()
    for index, step in reversed(list(enumerate(method.steps))):
        memory = {facts.owners.get(name) for name in wanted}
        if not (wanted.isdisjoint(step.binds) and memory.isdisjoint(facts.writes[index])):
            needed.add(index)
            wanted.update(step.reads)
    return needed


def state_as_argument(sketch: Sketch, name: str) -> tuple[Sketch, str] | None:
    """For a sketch of one call. Also gives the argument's name."""
    (call,) = sketch.calls
    method = sketch.methods[call.method]
    if name in method.binds():
        return None
    new = syntax.identifier(name.removeprefix(syntax.STATE), {*method.parameters, *method.binds()})
    method = replace(method.renamed({name: new}), parameters=[*method.parameters, new])
    calls = [Call(call.method, {**call.arguments, new: sketch.state[name].data})]
    return replace(sketch, calls=calls).with_method(call.method, method).pruned(), new


def _returnable(
    facts: Facts, method: Method, names: Collection[str], results: Collection[str]
) -> list[str]:
    """Those of `names` that the method computes. Uninitialised memory has no right value."""
    return [
        name
        for step in method.steps
        for name in step.binds
        if name in names and name in facts.types and name not in results
        if "empty" not in step.operator and not name.startswith(syntax.STATE)
    ]
