"""Each driver of `repro.py` tells a right answer from a wrong one."""

import pytest

from e2e.reduce import repro
from e2e.results.records import Outcome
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
SPOILT = "eager = Model(); eager.total += 1; compiled = "


@pytest.mark.parametrize("backend", ["torch-export", "refbackend", "iree-llvm-cpu", "tosa-iree"])
def test_a_correct_program_agrees(lab_for, tmp_path, backend):
    assert _status(lab_for(backend), tmp_path, f"Right{backend[:3]}", lambda script: script) == 0


def test_wrong_state_does_not(lab_for, tmp_path):
    def spoil(script):
        return script.replace("eager, compiled = Model(), ", SPOILT)

    assert _status(lab_for("torch-export"), tmp_path, "Spoilt", spoil) == 1


HELPED = {
    "f64-kept": """
        @function_case(lambda tu: tu.rand(3).double())
        def Helped(x):
            return x / 3
    """,
    "batch-norm-backward": """
        @function_case(lambda tu: (tu.rand(4, 2), tu.rand(4, 2), tu.rand(2), tu.rand(2)))
        def Helped(grad, x, mean, scale):
            backward = torch.ops.aten.native_batch_norm_backward.default
            return backward(grad, x, scale, mean, scale, mean, scale, True, 1e-5, [True] * 3)
    """,
}


@pytest.mark.parametrize("kind", HELPED)
def test_the_script_gives_the_help_that_the_backend_gave(lab_for, tmp_path, kind):
    lab, name = lab_for("iree-llvm-cpu"), f"Helped{kind[:3]}"
    case = write_case(tmp_path, name, HELPED[kind].replace("Helped", name))
    sketch = lab.lift(case, "functions")
    result = lab.attempt(sketch, 120)
    assert (result.outcome, kind in result.help) == (Outcome.PASS, True)

    settings = lab.settings(result.help)
    script = repro.script(sketch, lab.facts(sketch), lab.backend.base, settings, 600)
    assert run_script(lab, script) == 0


def _status(lab, folder, name, edit):
    sketch = lab.lift(write_case(folder, name, STATEFUL.format(name=name)), "functions")
    script = repro.script(sketch, lab.facts(sketch), lab.backend.base, lab.settings(), 600)
    return run_script(lab, edit(script))
