"""Each driver of `repro.py` tells a right answer from a wrong one."""

import inspect
from dataclasses import replace

import pytest

from e2e.errors import HarnessError
from e2e.judge import closeness
from e2e.reduce import repro
from e2e.results.records import Mismatch, Outcome
from tests.reduce.trials import run_script, write_case

STATEFUL = """
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            self.total.add_(x.mul_(2))
            return self.total * 3, x > 1

        def read(self):
            return self.total + 1

    @register_test_case(Total)
    def {name}(module, tu):
        module.read()
        module(tu.rand(2))
        module(tu.rand(2))
"""
SPOILT = "    entries = {"
PLACES = [("output", "result[0]"), ("output", "result[1]"), ("input", "x"), ("state", "total")]


@pytest.mark.parametrize("backend", ["torch-export", "refbackend", "iree-llvm-cpu", "tosa-iree"])
def test_a_correct_program_agrees(trials_for, tmp_path, backend):
    script = _script(trials_for(backend), tmp_path, f"Right{backend[:3]}", PLACES)
    assert "e2e" not in script
    assert run_script(trials_for(backend), script) == 0


@pytest.mark.parametrize(
    ("place", "fields", "status"),
    [
        (("state", "total"), {"kind": "values", "index": (1,)}, 1),
        (("state", "total"), {"kind": "values", "index": (0,)}, 0),
        (("state", "total"), {"kind": "values", "index": (1,), "change": True}, 0),
        (("state", "total"), {"kind": "type"}, 0),
        (("output", "result[0]"), {}, 1),
        (("input", "x"), {}, 0),
    ],
)
def test_only_what_the_run_found_wrong_is_checked(trials_for, tmp_path, place, fields, status):
    trials = trials_for("torch-export")
    script = _script(trials, tmp_path, f"Spoilt{tmp_path.name[-1]}", [place], **fields)
    assert script.count(SPOILT) == 1
    assert (
        run_script(trials, script.replace(SPOILT, f"    eager.total[1] += 1\n{SPOILT}")) == status
    )


def test_the_comparison_is_the_judges_own(trials_for):
    driver = trials_for("torch-export").driver()
    assert inspect.getsource(closeness.differing).partition('"""')[2] in driver.code


WORKED_AROUND = {
    "f64-kept": """
        @function_case(lambda tu: tu.rand(3).double())
        def Needy(x):
            return x / 3
    """,
    "batch-norm-backward": """
        @function_case(lambda tu: (tu.rand(4, 2), tu.rand(4, 2), tu.rand(2), tu.rand(2)))
        def Needy(grad, x, mean, scale):
            backward = torch.ops.aten.native_batch_norm_backward.default
            return backward(grad, x, scale, mean, scale, mean, scale, True, 1e-5, [True] * 3)
    """,
}


@pytest.mark.parametrize("kind", WORKED_AROUND)
def test_the_script_uses_the_workarounds_that_the_run_used(trials_for, tmp_path, kind):
    trials, name = trials_for("iree-llvm-cpu"), f"Needy{kind[:3]}"
    case = write_case(tmp_path, name, WORKED_AROUND[kind].replace("Needy", name))
    sketch = trials.lift(case, "functions")
    result = trials.attempt(sketch, 120)
    assert (result.outcome, kind in result.help) == (Outcome.PASS, True)

    failed = _wrong(result, [("output", "result")])
    script = repro.script(sketch, trials.facts(sketch), failed, trials.driver(), 600)
    assert run_script(trials, script) == 0
    with pytest.raises(HarnessError, match=r"Compilation failed|Error invoking function"):
        run_script(trials, script.replace(f"workarounds=['{kind}']", "workarounds=[]"))


def _wrong(result, places, call=1, **fields):
    return replace(result, mismatches=[Mismatch(call, *place, **fields) for place in places])


def _script(trials, folder, name, places, **fields):
    sketch = trials.lift(write_case(folder, name, STATEFUL.format(name=name)), "functions")
    failed = _wrong(trials.attempt(sketch, 120), places, 3, **fields)
    return repro.script(sketch, trials.facts(sketch), failed, trials.driver(), 600)
