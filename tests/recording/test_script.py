"""`run.sh` ends as the test does, with the compiler's own tools."""

import re
import shutil
import subprocess

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.recorded import run
from e2e.judge.closeness import differing
from e2e.recording.worker import expected
from tests.as_user import e2e
from tests.recording.builds import build
from tests.reduce.trials import write_case

STATEFUL = """
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x, flags):
            self.total.add_(x.mul_(2))
            return self.total * 3, ~flags, (x * 25).to(torch.uint8)

        def read(self):
            return self.total + 1

    @register_test_case(Total)
    def {name}(module, tu):
        for values in ([0.5, 1.0], [0.25, 2.0]):
            module(torch.tensor(values), torch.tensor([True, False]))
        module.read()
"""
# Of the second call, the written argument, the state and a result; and what the third reads.
VALUES = ["0.5 4", "1.5 6", "4.5 18", "2.5 7"]


def written(trials, folder, name, source):
    test = run(trials, write_case(folder, name, source.format(name=name)), folder / "out")
    return test, test.try_shell(test.commands())


def status(folder, **variables):
    ran = subprocess.run(["/bin/sh", folder / "run.sh"], capture_output=True, env=variables or None)
    return ran.returncode


@pytest.mark.parametrize("backend", ["iree-llvm-cpu", "tosa-iree", "refbackend"])
def test_each_value_of_each_call_is_checked(trials_for, tmp_path, backend):
    test, ran = written(trials_for(backend), tmp_path, f"Total{backend[:3]}", STATEFUL)
    assert (test.result.outcome, ran.status) == ("pass", 0), ran.output
    file = test.folder / ("run.py" if backend == "refbackend" else "run.sh")
    text, variables = file.read_text(), {}
    if backend != "refbackend":
        tools = build(tmp_path / "build") / "tools"
        (tools / "dirname").symlink_to(shutil.which("dirname"))
        variables = {"PATH": str(tools)}
        assert status(test.folder, **variables) == 0
    assert "e2e" not in text
    for first, second in map(str.split, VALUES):
        pattern = rf"((?:expected_output=2xf32=|check\(.*\[ ?){first},? +){second}\b"
        spoilt, count = re.subn(pattern, r"\g<1>99", text)
        file.write_text(spoilt)
        assert (count > 0, status(test.folder, **variables)) == (True, 1), (first, second)
    assert status(test.folder, PATH="/nowhere") == 125


def test_a_wrong_argument_is_seen_by_the_caller(trials_for, tmp_path):
    source = """
        @function_case(lambda tu: torch.arange(8.0).view(2, 4))
        def {name}(x):
            x[:, 1:] = x[:, :-1].clone()
    """
    test, ran = written(trials_for("iree-llvm-cpu"), tmp_path, "Shift", source)
    assert test.result.outcome == "mismatch"
    assert ran.shows(test.result)
    assert "is the argument x after call 1" in (test.folder / "calls.mlir").read_text()
    script, same = test.folder / "run.sh", "2x4xf32=7"  # The fault cannot show in equal values.
    script.write_text(script.read_text().replace("2x4xf32=0 1 2 3 4 5 6 7", same))
    assert status(test.folder) == 1
    script.write_text(script.read_text().replace("2x4xf32=0 0 1 2 4 4 5 6", same))
    assert status(test.folder) == 0


def test_large_weights_are_a_file_of_their_own(trials_for, tmp_path):
    source = """
        @register_test_case(lambda: nn.Embedding(2**15, 2**8))
        def {name}(module, tu):
            module(torch.tensor([5, 2**15 - 1]))
    """
    test, ran = written(trials_for("iree-llvm-cpu"), tmp_path, "Large", source)
    assert ("external-weights" in test.result.help, ran.status) == (True, 0), ran.output
    assert (test.folder / "module.torch.mlir").stat().st_size < 10_000


sizes = st.floats(-1e6, 1e6, width=32)


@given(st.lists(sizes, min_size=1, max_size=4), sizes | st.just(float("nan")))
def test_the_tolerance_of_a_wrong_answer_tells_it_from_eagers(values, wrong):
    value = torch.tensor(values)
    compiled = torch.tensor([wrong, *values[1:]])
    if differing(value, compiled)[0]:
        check = expected.wrong(value, compiled, (0,), "result", ())
        assert differing(value, compiled, check.rtol or 1e-5, check.atol)[0]
        assert not differing(
            value[1:], value[1:] * (1 + 2e-7), check.rtol or 1e-5, check.atol
        ).any()


def test_the_command(tmp_path):
    status, printed = e2e(tmp_path, "script", "OuterSum_basic", "--backend=onnx-runtime", "-o", "o")
    assert (status, "exit status 0, as the test does" in printed) == (0, True), printed
    assert {file.name for file in (tmp_path / "o").iterdir()} == {
        *("forward_0.onnx", "run.py", "run.sh")
    }
    status, printed = e2e(tmp_path, "script", "OuterSum_basic", "--backend=torch-export", "-o", "p")
    assert (status, "torch-export has no tool" in printed) == (2, True), printed
