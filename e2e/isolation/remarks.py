"""What is worth knowing of a test, beside its outcome."""

from collections import Counter
from collections.abc import Iterator, Sequence

from torch import Tensor

from e2e.isolation.replay import Replay
from e2e.reference.calls import Call, Trace
from e2e.text import count

_MANY_COMPILATIONS = 3


def of_sizes(trace: Trace, entries: Sequence[str]) -> Iterator[str]:
    """`entries` has that of each call."""
    firsts = dict(reversed(list(zip(entries, trace.calls, strict=True))))
    kinds = Counter(kind for kind, _ in {(_kind(call), _sizes(call)) for call in firsts.values()})
    if (most := max(kinds.values())) >= _MANY_COMPILATIONS:
        cure = "declare that size dynamic, or pad the arguments to one size"
        if any(call.decodes for call in trace.calls):
            cure = 'give `generate` the option cache_implementation="static", which needs two'
        yield f"{most} calls differ only in a size, and each costs a compilation: {cure}"


def of_tokens(trace: Trace, replay: Replay) -> Iterator[str]:
    """Each call was given eager's tokens, so only the first that differs is sure to."""
    steps = [
        (wanted, left.get(place))
        for call, expected, left in zip(trace.calls, replay.expected, replay.actual, strict=False)
        for place, wanted in expected.items()
        if call.decodes and place == ("output", "result['logits']")
    ]
    for number, (wanted, given) in enumerate(steps, 1):
        if not isinstance(given, Tensor) or given.shape != wanted.shape:
            return
        best, chosen = wanted[:, -1].argmax(-1), given[:, -1].argmax(-1)
        if differing := (best != chosen).nonzero().flatten().tolist():
            row = differing[0]
            one, other = int(best[row]), int(chosen[row])
            gap = float(wanted[row, -1, one]) - float(wanted[row, -1, other])
            yield (
                f"compiled code would have chosen another token at step {number} of {len(steps)}: "
                f"{other} for {one}, whose logits are {gap:.2g} apart in eager"
            )
            return
    if steps:
        yield f"compiled code would have chosen the same {count(len(steps), 'token')}"


def _kind(call: Call) -> str:
    tensors = [(each.name, each.value.dtype, each.value.dim()) for each in call.arguments.sources]
    return repr((call.method, call.mode, tensors))


def _sizes(call: Call) -> str:
    return repr([each.value.shape for each in call.arguments.sources])
