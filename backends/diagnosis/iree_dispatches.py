"""The first dispatch whose results are wrong while its inputs are right.

IREE can print what each dispatch takes and gives. A value is right if eager has it on its way, or
if it turns up in a run with other code that gets the answer right.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from e2e import Diagnosis

from .iree_trials import Trial, Trials
from .values import among, numbers, rounding_of, same

TRACE = "--iree-flow-trace-dispatch-tensors"
_PRINTED_DIGITS = 1e-5
_BLOCK = re.compile(r"^=== \S*?::(\S+) (inputs|outputs) ===\n((?:\S.*\n)*)", re.MULTILINE)


@dataclass
class Dispatch:
    name: str
    inputs: list[Any]
    results: list[Any] = field(default_factory=list)


def dispatches(trial: Trial) -> list[Dispatch]:
    found: list[Dispatch] = []
    for name, side, lines in _BLOCK.findall(trial.runtime_said):
        values = list(map(_parsed, lines.splitlines()))
        if side == "inputs" or not found or found[-1].name != name or found[-1].results:
            found.append(Dispatch(name, values if side == "inputs" else []))
        if side == "outputs":
            found[-1].results = values
    return found


def first_wrong(trials: Trials, traced: Trial, right: Sequence[Trial]) -> Diagnosis:
    """`traced` has the wrong answer, and `right` are traced runs that do not."""
    recording, share = trials.recording, rounding_of(trials.recording)
    (expected,) = (numbers(e.value) for call in recording.calls for e in call.expected.values())
    twins, final = [d for trial in right for d in dispatches(trial)], numbers(traced.value)
    known = list(map(numbers, recording.known))
    known += [value for twin in twins for value in (*twin.inputs, *twin.results)]
    others = [value for value in known if not same(value, expected, share)]
    doubt = "No dispatch gives the wrong value, so it comes from a copy, a fill or a constant."
    for each in dispatches(traced):
        alike = [
            t for t in twins if t.name == each.name and _all_same(each.inputs, t.inputs, share)
        ]
        if alike and not any(_all_same(each.results, twin.results, share) for twin in alike):
            why = "From the same inputs it gives other results than in a run that ends right."
            return _naming(trials, each.name, why)
        if not among(final, each.results, _PRINTED_DIGITS):
            continue
        if alike or among(final, others, share):
            doubt = f"The wrong value is a right result of `{each.name}`, in the wrong place."
        elif all(np.unique(v).size <= 1 < v.size or among(v, known, share) for v in each.inputs):
            why = "Its inputs are values that eager has too, and the wrong value is its result."
            return _naming(trials, each.name, why)
        else:
            doubt = (
                f"The wrong value comes out of `{each.name}`, whose inputs may be wrong already."
            )
            return Diagnosis("", doubt, source_of(trials, each.name))
    return Diagnosis("", doubt)


def hidden_by_tracing(trials: Trials) -> Diagnosis:
    """Tracing keeps values alive, and so changes which of them share memory."""
    why = "The answer is right once the dispatches are traced, which changes what shares memory."
    streams = (
        trials.compiled(f, "--compile-to=stream")[0] or b"" for f in trials.recording.modules
    )
    names = {name for stream in streams for name in _writing_what_they_read(stream.decode())}
    if len(names) != 1:
        return Diagnosis("", why)
    why += (
        " It alone is given the same memory to read through one binding and write through another."
    )
    return _naming(trials, names.pop(), why)


def _writing_what_they_read(stream: str) -> Iterator[str]:
    origins: dict[str, str] = {}
    read: set[tuple[str, str]] = set()
    for line in stream.splitlines():
        if found := re.search(r"(%\w+) = stream\.tensor\.import .*(%\w+) : ", line):
            origins[found[1]] = f"view {found[2]}"
        for outer, inner in re.findall(r"(%[\w#]+) as (%\w+)", line):
            origins[inner] = origins.get(outer, outer)
        if found := re.search(r"cmd\.dispatch \S*::@([\w$]+)", line):
            name, read = found[1], set()
        elif found := re.match(r" *(ro|rw|wo) (%\w+)\[(%\w+) ", line):
            place = origins.get(found[2], found[2]), found[3]
            if found[1] == "ro":
                read.add(place)
            elif place in read:
                yield name
        elif "util.func" in line:
            origins.clear()


def source_of(trials: Trials, name: str) -> str:
    for file in trials.recording.modules:
        flow = trials.compiled(file, "--compile-to=flow")[0] or b""
        pattern = rf"(?ms)^( *)func\.func @{re.escape(name)}\(.*?^\1\}}\n"
        if found := re.search(pattern, flow.decode()):
            return re.sub(rf"(?m)^{found[1]}", "", found[0])
    return ""


def _naming(trials: Trials, name: str, why: str) -> Diagnosis:
    return Diagnosis(f"the dispatch `{name}`", why, source_of(trials, name))


def _all_same(ones: Sequence[Any], others: Sequence[Any], share: float) -> bool:
    return len(ones) == len(others) and all(
        one.shape == other.shape and same(one.ravel(), other.ravel(), share)
        for one, other in zip(ones, others, strict=True)
    )


def _parsed(line: str) -> Any:
    """As in `2x2xf32=[1 2][3 4]`. What is printed only in hex becomes a value that equals none."""
    header, _, text = line.partition("=")
    *sizes, _ = header.split("x")
    try:
        return np.array(re.findall(r"[^\[\] ]+", text), float).reshape(list(map(int, sizes)))
    except ValueError:
        return np.random.default_rng().random(7)
