"""Generated programs replay, have one defined result, and reach what they are meant to."""

import random
from collections import Counter

import pytest

from e2e.errors import UserError
from e2e.fuzz.draft import Draft, Sizes
from e2e.fuzz.features import features_of, operator_of, pairs_in, traits_of
from e2e.fuzz.generator import generate
from e2e.fuzz.operands import filled
from e2e.fuzz.operators import OPERATORS
from e2e.fuzz.steering import Bias, Steering
from e2e.sketch.printing import Printer
from e2e.sketch.worker.evaluation import scopes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def programs():
    return [generate(7, number, Bias()) for number in range(250)]


def text(program):
    return Printer(program[0]).case("A", "")


def steps(sketch):
    return [step for method in sketch.methods.values() for step in method.steps]


def test_a_seed_a_number_and_a_course_give_one_program(programs):
    assert text(generate(7, 9, Bias())) == text(programs[9]) != text(generate(8, 9, Bias()))
    assert len(set(map(text, programs))) == len(programs)


def test_every_operator_can_be_called():
    dtypes = {"f": "float32", "i": "int64", "b": "bool"}

    def works(operator, seed):
        rng = random.Random(seed)
        dtype = next(dtypes[kind] for kind in dtypes if kind in operator.takes)
        draft = Draft(rng, dtype, Sizes(rng), {})
        x = draft.argument([2, 4, 6, 4][: 1 + seed % 4])
        with draft.trying():
            draft.let(filled(draft, x, operator.call))
        return bool(draft.steps) and operator_of(draft.steps[-1].code) == operator.name

    assert len({operator.name for operator in OPERATORS}) >= 150
    assert [o.call for o in OPERATORS if not any(works(o, seed) for seed in range(40))] == []


def test_no_write_overlaps_its_source_or_itself(programs):
    writes = 0
    for sketch, found in programs:
        for call, method, scope in scopes(sketch):
            own = found[call.method]
            for step, written in zip(method.steps, own.writes, strict=True):
                if written and "aten." not in step.code:
                    writes += 1
                    target, *sources = step.reads
                    assert written.isdisjoint(own.owners[name] for name in sources), step.code
                    spans = zip(scope[target].shape, scope[target].stride(), strict=True)
                    assert all(stride or size == 1 for size, stride in spans), step.code
                scope.run(step.code)
    assert writes > 100


def test_every_kind_of_program_comes_up(programs):
    traits = Counter(trait for program in programs for trait in set(traits_of(*program)))
    assert traits.keys() >= {f"write to {kind}" for kind in ("argument", "local", "buffer")}
    assert traits.keys() >= {"rebinding", "negative index", "tensor index", "dynamic size"}
    assert traits["one value along two axes"] > len(programs) / 10
    inputs = [data for sketch, _ in programs for _, data in sketch.inputs()]
    assert {data.dtype for data in inputs} >= {"float16", "float32", "float64", "int32", "int64"}
    assert {size for data in inputs for size in data.shape} >= {1, 15, 16, 17, 33}
    assert any(s.operator.endswith("_backward") for sketch, _ in programs for s in steps(sketch))
    assert any(len(sketch.methods) > 1 for sketch, _ in programs)


def test_steering_reaches_more_pairs(programs):
    steering = Steering()
    for number in range(len(programs)):
        sketch, _ = generate(7, number, steering.bias())
        steering.passed(frozenset(), pairs_in(steps(sketch)))
    unsteered = {pair for sketch, _ in programs for pair in pairs_in(steps(sketch))}
    assert len(steering.tried) > 1.05 * len(unsteered)


def test_what_keeps_failing_is_avoided_until_it_is_seen_to_pass(programs):
    pattern, steering = frozenset({"add", "unsqueeze"}), Steering()
    steering.failed(pattern, generalise=False)
    steered = [generate(7, number, steering.bias()) for number in range(60)]
    assert sum(pattern <= features_of(*program) for program in programs[:60]) > 12
    assert sum(pattern <= features_of(*program) for program in steered) < 4
    for _ in range(100):
        steering.passed(pattern | {"mul"}, [])
    assert steering.bias().avoided[pattern] < 0.1


@pytest.mark.parametrize("operator", ["aten.avg_pool2d", "aten.gather", "aten.topk"])
def test_each_program_calls_the_operator_that_is_asked_for_among_others(operator):
    codes = [[s.code for s in steps(generate(1, n, Bias(), [operator])[0])] for n in range(10)]
    assert all(any(f"{operator}." in code for code in each) for each in codes)
    assert sum(len(each) > 2 for each in codes) > 5


def test_an_operator_that_the_sweep_has_no_call_of_is_refused():
    with pytest.raises(UserError, match=r"no forward call of aten\.rand"):
        generate(1, 1, Bias(), ["aten.rand"])
