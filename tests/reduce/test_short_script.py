"""The short `repro.py` passes on a right answer, and looks at the very value that was wrong."""

import contextlib
from dataclasses import replace

import pytest

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.reduce import short_script
from e2e.reduce.report_trials import ReportTrials
from e2e.results.records import Mismatch, Outcome, Stage
from tests.reduce.trials import run_script, write_case

WRITING = """
    @function_case(lambda tu: (tu.rand(2), tu.rand(2), tu.rand(2)), dynamic=[0])
    def {name}(x, y, z):
        y.mul_(2)
        z.add_(x)
        return x * 3, y > 1
"""
COUNTING = """
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            self.total = self.total + x

    @register_test_case(Total)
    def {name}(module, tu):
        module(tu.rand(2))
"""
PLACES = [("output", "result[0]"), ("output", "result[1]"), ("input", "x"), ("input", "z")]


def scripts(trials, folder, name, source, places):
    sketch = trials.lift(write_case(folder, name, source.format(name=name)), "functions")
    result = trials.attempt(sketch, 120)
    assert result.outcome is Outcome.PASS
    stages = trials.about("script", trials.backend, result.help)
    for place in places:
        wrong = [Mismatch(1, *place, kind="values", index=(1,))]
        failed = replace(result, outcome=Outcome.MISMATCH, stage=Stage.COMPARE, mismatches=wrong)
        yield short_script.script(sketch, trials.facts(sketch), failed, stages)


def status(trials, script):
    return run_script(trials, f"{script}\nraise SystemExit(0)")


def spoilt(script):
    """Eager's value is another at the one element that is to be looked at."""
    return script.replace("\nprint(", "\nexpected[1] = not expected[1]\nprint(")


@pytest.mark.parametrize("backend", ["refbackend", "iree-llvm-cpu"])
def test_each_kind_of_value_is_found_in_its_place(trials_for, tmp_path, backend):
    trials = trials_for(backend)
    for script in scripts(trials, tmp_path, f"Short{backend[:3]}", WRITING, PLACES):
        assert status(trials, script) == 0
    assert "e2e" not in script
    assert status(trials, spoilt(script)) == "WRONG argument 2 after the last call"


def test_through_onnx_a_write_to_an_argument_becomes_a_result(tmp_path):
    (backend,) = choose_backends(["onnx-runtime"], Config())
    with contextlib.closing(ReportTrials(backend, [], Config())) as trials:
        (script,) = scripts(trials, tmp_path, "ShortOnnx", WRITING, PLACES[-1:])
        assert status(trials, script) == 0


def test_state_is_seen_through_one_more_call(trials_for, tmp_path):
    trials = trials_for("iree-llvm-cpu")
    (script,) = scripts(trials, tmp_path, "ShortState", COUNTING, [("state", "total")])
    assert status(trials, script) == 0
    assert status(trials, spoilt(script)) == "WRONG state total after the last call"


def test_there_is_none_for_a_program_that_the_harness_had_to_change(trials_for, tmp_path):
    trials = trials_for("refbackend")
    assert list(scripts(trials, tmp_path, "ShortNone", COUNTING, [("state", "total")])) == [None]
