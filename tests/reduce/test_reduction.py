"""Whole reductions, of faults that the real compilers have."""

import math

import pytest

from e2e.progress import Status
from e2e.reduce import passes
from e2e.reduce.failure import Failure
from e2e.reduce.reduction import NothingToReduce, reduce_case
from e2e.reduce.search import Best, Search
from e2e.results.records import Outcome, Stage
from tests.reduce.trials import codes, write_case

CLOBBER = """
    @function_case(*[lambda tu: (tu.rand(6, 5), tu.rand(5))] * 2)
    def Clobber(x, v):
        scale = v.tanh().sum()
        y = x.clone()
        row = (v * scale).relu()
        y[1:2] = row  # Here.
        return y.exp().sum(0), scale
"""


@pytest.fixture
def refbackend(trials_for):
    return trials_for("refbackend")


@pytest.fixture
def toy(trials_for):
    return trials_for("toy")


def reduce(trials, info, status=None, deadline=math.inf):
    return reduce_case(trials, info, info.file.parent / "out", deadline, status or Status())


def shrunk(trials, info, level="functions"):
    sketch = trials.lift(info, level)
    result = trials.attempt(sketch, 120)
    search = Search(
        trials, Best(sketch, result, Failure.of(sketch, result), trials.facts(sketch)), 120
    )
    passes.shrink(search)
    assert search.best.result.outcome is result.outcome
    return search


def test_a_wrong_answer_keeps_the_write_that_it_needs(refbackend, tmp_path):
    search = shrunk(refbackend, write_case(tmp_path, "Clobber", CLOBBER))
    assert codes(search.best.sketch) == ["t1 = x.clone()", "t1[1:2] = a1"]
    assert (len(search.best.sketch.calls), search.best.sketch.elements) == (1, 3)
    assert search.culprit.origin.text == "y[1:2] = row  # Here."


def test_a_crash_keeps_the_value_that_it_needs(refbackend, tmp_path):
    source = """
        @function_case(lambda tu: torch.arange(8.0))
        def Abort(x):
            return (1 / (x * 2 - 12)).tanh() + x
    """
    best = shrunk(refbackend, write_case(tmp_path, "Abort", source)).best
    assert (best.result.stage, codes(best.sketch)) == (Stage.RUN, ["t1 = 1 / a1"])
    assert best.sketch.calls[0].arguments["a1"].array.tolist() == [0]


def test_a_refusal_keeps_its_cause_though_another_follows(refbackend, tmp_path):
    source = """
        @function_case(lambda tu: (tu.randint(4), tu.randint(4, high=3)))
        def Refused(a, b):
            return ((a + 1) >> b).abs(), a.to(torch.bfloat16)
    """
    best = shrunk(refbackend, write_case(tmp_path, "Refused", source)).best
    assert "rshift" in best.result.signature
    assert codes(best.sketch) == ["t1 = a1 >> b"]


def test_an_intermediate_stays_dynamic_when_it_becomes_an_argument(refbackend, tmp_path):
    source = """
        @function_case(lambda tu: tu.rand(2, 3, 4), dynamic=[0, 1])
        def Flatten(x):
            return x.sin().view(-1, 4).sum(1)
    """
    best = shrunk(refbackend, write_case(tmp_path, "Flatten", source), "exported").best
    assert best.sketch.operations == 2
    assert best.sketch.methods["forward"].dynamic["a1"] == (0, 1)


def test_state_that_export_drops(trials_for, tmp_path):
    source = """
        class Total(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("total", torch.zeros(2))

            def forward(self, x):
                self.total = self.total + x.exp()
                return self.total * 2

        @register_test_case(Total, without=["unwrapped-export"])
        def Dropped(module, tu):
            for _ in range(3):
                module(tu.rand(2))
    """
    trials = trials_for("iree-llvm-cpu")
    best = shrunk(trials, write_case(tmp_path, "Dropped", source)).best
    assert codes(best.sketch) == ["self.total = a1"]


def test_a_timeout(toy, tmp_path):
    source = "@function_case(lambda tu: tu.rand(1))\ndef Hang(x):\n    return x.exp().sin() + 1\n"
    reduced = reduce(toy, write_case(tmp_path, "Hang", source, seconds=4))
    assert reduced.report.failed.outcome is Outcome.TIMEOUT
    assert codes(reduced.sketch) == ["t1 = a1.sin()"]
    assert not reduced.report.verified
    assert "e2e run case.py --case Hang_reduced" in (tmp_path / "out/run.sh").read_text()


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("Passes", "x + 1", "passes, in each of 3 runs"),
        ("Flaky", "x.cos()", "fails only sometimes"),
        ("Invalid", "x[5]", "can judge no compiler"),
    ],
)
def test_nothing_to_reduce(toy, tmp_path, name, body, message):
    source = f"@function_case(lambda tu: tu.rand(1))\ndef {name}(x):\n    return {body}\n"
    with pytest.raises(NothingToReduce, match=message):
        reduce(toy, write_case(tmp_path, name, source))
    assert not (tmp_path / "out").exists()


BRANCH = """
    @function_case(lambda tu: tu.rand(3))
    def {name}(x):
        y = (x + 1).exp()
        return (y.tanh() if y.sum() > 0 else y).abs() * 2
"""


def test_an_interrupt_gives_the_best_so_far(toy, tmp_path):
    class Impatient(Status):
        def update(self, line):
            if line.startswith("attempt") and " 8 operations" not in line:
                raise KeyboardInterrupt

    info = write_case(tmp_path, "Interrupted", BRANCH.format(name="Interrupted"))
    reduced = reduce(toy, info, Impatient())
    assert reduced.interrupted
    assert 1 < reduced.sketch.operations < 8
    assert "it was interrupted" in (tmp_path / "out/details.md").read_text()


def test_a_spent_budget_still_gives_a_report(toy, tmp_path):
    reduced = reduce(toy, write_case(tmp_path, "Late", BRANCH.format(name="Late")), deadline=0)
    assert reduced.sketch.operations == 8
    assert "the time budget ran out" in (tmp_path / "out/details.md").read_text()


def test_a_case_that_cannot_be_lifted_says_why(toy, tmp_path):
    source = """
        @function_case(lambda tu: tu.rand(3))
        def ThroughNumpy(x):
            return torch.from_numpy(x.numpy() * 2)
    """
    reduced = reduce(toy, write_case(tmp_path, "ThroughNumpy", source))
    assert reduced.sketch is None
    assert not reduced.report.verified
    assert "could not be reduced" in (tmp_path / "out/details.md").read_text()
