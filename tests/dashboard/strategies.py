"""Arbitrary runs of a few cases."""

from dataclasses import replace

from hypothesis import strategies as st

from e2e.results.records import HarnessFailure, Outcome, Result, Skip, Stage, Verdict
from tests.dashboard.runs import crashes, night, off_by, passes, refused, wrong

STEADY = [
    passes(""),
    refused(""),
    refused("", "another cause"),
    crashes(""),
    replace(crashes(""), signature="SIGABRT: LLVM ERROR: out of memory"),
    wrong("", place="a"),
    wrong("", place="b"),
    *(off_by("", error) for error in (0.002, 0.0199, 0.02, 1e12)),
    off_by("", 0.002, call=1),
    off_by("", 0.0, kind="non-finite"),
    Result("", "cpu", Outcome.MISMATCH, Stage.COMPARE, "no places"),
    Result("", "cpu", Outcome.TIMEOUT, Stage.RUN, "120 s"),
    Result("", "cpu", Outcome.INVALID, Stage.EAGER, "raises"),
    Result("", "cpu", Outcome.INVALID, Stage.COMPARE, "cannot judge"),
]
_EITHER = (Outcome.PASS, Outcome.MISMATCH)
STEADY += [replace(each, possible_outcomes=_EITHER) for each in (passes(""), off_by("", 0.5))]
TESTS = [(case, backend) for case in "ABC" for backend in ("cpu", "gpu")]


def unsteady(result, *others):
    attempts = tuple(each.cause for each in (result, *others))
    return replace(result, verdict=Verdict.FLAKY, attempts=attempts)


_steady = st.sampled_from(STEADY)
_passing = st.just(STEADY[0])
_ending = st.one_of(_passing, _passing, _steady, st.builds(unsteady, _steady, _steady))
_rarely = st.sampled_from([False] * 5 + [True])


@st.composite
def pairs_of_runs(draw):
    """The second differs from the first in a few tests, so that many pairs are safe."""
    endings = {test: draw(_ending) for test in TESTS}
    runs = []
    for day in (1, 2):
        results, harness_errors, skips = [], [], []
        backends = ["cpu"] if draw(_rarely) else ["cpu", "gpu"]
        odd = draw(st.dictionaries(st.sampled_from(TESTS), st.integers(0, 6), max_size=2))
        for (case, backend), ending in endings.items():
            fate = odd.get((case, backend))
            if backend not in backends or fate == 4:
                continue
            if fate == 5:
                harness_errors.append(HarnessFailure(case, backend, "a bug of ours"))
            elif fate == 6:
                skips.append(Skip(case, backend, "needs a GPU"))
            else:
                result = ending if fate is None else draw(_ending)
                results.append(replace(result, case=case, backend=backend))
        run = night(
            day,
            results,
            harness_errors=harness_errors,
            complete=not draw(_rarely),
            partial=draw(_rarely),
            tier="smoke" if draw(_rarely) else "default",
            backends=dict.fromkeys(backends, ("cc",)),
        )
        runs.append(replace(run, skips=skips))
    return runs
