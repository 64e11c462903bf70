"""Generated programs replay, have one defined result, and reach what they are meant to."""

import pytest

from e2e.fuzz import fingerprint
from e2e.fuzz.generator import generate
from e2e.reduce.printing import Printer
from e2e.reduce.worker.evaluation import facts, scopes
from e2e.results.records import Cause, Outcome, Stage

WRONG = Cause(Outcome.MISMATCH, Stage.COMPARE, "output result")


@pytest.fixture(scope="module")
def programs():
    return [(sketch := generate(7, number), facts(sketch)) for number in range(150)]


def text(sketch):
    return Printer(sketch).case("A", "")


def test_a_seed_and_a_number_give_one_program(programs):
    assert text(generate(7, 149)) == text(programs[149][0]) != text(generate(8, 149))
    assert len({text(sketch) for sketch, _ in programs}) == len(programs)


def test_no_write_overlaps_its_source_or_itself(programs):
    writes = 0
    for sketch, found in programs:
        for call, method, scope in scopes(sketch):
            own = found[call.method]
            for step, written in zip(method.steps, own.writes, strict=True):
                if written:
                    writes += 1
                    target, *sources = step.reads
                    assert written.isdisjoint(own.owners[name] for name in sources), step.code
                    spans = zip(scope[target].shape, scope[target].stride(), strict=True)
                    assert all(stride or size == 1 for size, stride in spans), step.code
                scope.run(step.code)
    assert writes > len(programs)


def test_every_kind_of_view_and_write_comes_up(programs):
    seen = set().union(*(fingerprint.of_program(*p, WRONG, True).features for p in programs))
    targets = {f"write to {kind}" for kind in ("argument", "local", "buffer", "parameter")}
    assert seen >= {*targets, "rebinding", "clone", "transpose", "reshape", "diagonal", "stride"}
    assert seen >= {"negative index", "tensor index", "masked_fill_", "dynamic size"}
    assert all(len(sketch.calls) > 1 for sketch, _ in programs)
    assert any(len(sketch.methods) > 1 for sketch, _ in programs)


def test_only_a_specific_signature_is_a_cause():
    def refusal(sizes):
        return fingerprint.of_cause(Cause(Outcome.ERROR, Stage.LOWER, f"bad tensor<{sizes}>"))

    assert refusal("3x4xf32") == refusal("5xf32") != refusal("5xf64")
    assert fingerprint.of_cause(WRONG) is None
    assert fingerprint.of_cause(Cause(Outcome.CRASH, Stage.RUN, "SIGABRT: out of bounds")) is None
