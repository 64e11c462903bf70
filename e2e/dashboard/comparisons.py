"""The rules of `e2e diff` as tables, so that the page can compare any two runs without a rule.

There are too many pairs of runs to compare beforehand. But a test is only ever in a few states, so
every pair of those is classified here, and `static/compare.js` looks the pairs up.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from e2e.dashboard.status import Tone
from e2e.dashboard.timeline import History
from e2e.results.changes import Absence, State, classify
from e2e.results.evidence import Decision, Evidence, decide, doubt_in
from e2e.results.records import Result

Side = int | Absence


def comparison_tables(history: History, numbers: Mapping[State, int]) -> dict[str, Any]:
    every_union = range(Evidence.union(Evidence).value + 1)
    return {
        "pairs": list(_pairs(history, numbers)),
        "verdicts": [_verdict(Evidence(value)) for value in every_union],
    }


def _pairs(history: History, numbers: Mapping[State, int]) -> Iterator[list[Any]]:
    """Two sides, and what they come to; for two wrong answers, also if the error grew tenfold."""
    results: dict[Side, Result | Absence] = {absence: absence for absence in Absence}
    of_test: dict[int, set[int]] = defaultdict(set)
    for ending in history.endings:
        number = numbers[ending.state]
        of_test[ending.test].add(number)
        if number not in results:
            results[number] = replace(ending.result, seconds={})
    pairs: dict[tuple[Side, Side], None] = {}
    for states in dict.fromkeys(tuple(sorted(states)) for states in of_test.values()):
        sides: list[Side] = [*states, *Absence]
        pairs |= dict.fromkeys(itertools.product(sides, sides))
    for pair in pairs:
        base, candidate = results[pair[0]], _with_error(results[pair[1]], None)
        row = [*(s.value if isinstance(s, Absence) else s for s in pair), _change(base, candidate)]
        if isinstance(base, Result) and base.mismatches:
            row.append(_change(base, _with_error(candidate, math.inf)))
        yield row


def _with_error(side: Result | Absence, error: float | None) -> Result | Absence:
    return replace(side, error=error) if isinstance(side, Result) else side


def _change(base: Result | Absence, candidate: Result | Absence) -> tuple[str | None, int]:
    kind = classify(base, candidate)
    return kind.name if kind else None, Evidence.of_test(base, candidate, kind).value


def _verdict(found: Evidence) -> dict[str, Any]:
    decision = decide(found)
    doubt = None if Evidence.UNFIT in found else doubt_in(found)
    tone = Tone.of(regressed=Evidence.BLOCKS in found, in_doubt=decision is not Decision.SAFE)
    return {"decision": decision.name.replace("_", " "), "tone": tone, "doubt": doubt}
