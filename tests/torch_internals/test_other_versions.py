"""When a private function of PyTorch changes, no case is refused for it."""

import sys

import pytest
import torch
from torch.fx.proxy import TracerBase

from e2e import compile_stateless, function_case
from e2e.errors import HarnessError
from e2e.torch_internals import fast_decomposition, tracing
from e2e_backends.torch_export import TorchExport

HOME = torch.export.exported_program


@pytest.fixture
def unproved(monkeypatch):
    """As at start-up."""
    remembered = fast_decomposition.prove, fast_decomposition._shortcuts
    monkeypatch.setattr(fast_decomposition._trust, "given", False)
    for function in remembered:
        function.cache_clear()
    yield
    monkeypatch.undo()
    for function in remembered:
        function.cache_clear()


@pytest.fixture
def case(cases):
    @function_case(lambda tu: tu.rand(2, 2))
    def Silu(x):
        return torch.nn.functional.silu(torch.nn.functional.linear(x, x))


def test_a_shortcut_steps_aside_for_a_new_argument(unproved, monkeypatch, run, case):
    name = "_split_decomp_table_to_cia_and_python_decomp"
    split, decompose = getattr(HOME, name), HOME.ExportedProgram.run_decompositions

    def newer(self, table=None):
        getattr(HOME, name)({}, strict=True)
        return decompose(self, table)

    monkeypatch.setattr(HOME, name, lambda table, strict=False: split(table))
    monkeypatch.setattr(HOME.ExportedProgram, "run_decompositions", newer)
    assert (run().outcome, fast_decomposition.prove()) == ("pass", False)


def test_a_shortcut_steps_aside_if_it_changes_the_graph(unproved, monkeypatch, run, case):
    monkeypatch.setattr(fast_decomposition, "_split", lambda split, table: split({}))
    assert (run().outcome, fast_decomposition.prove()) == ("pass", False)


def test_source_lines_step_aside_for_a_new_argument(monkeypatch, run, case):
    def newer(self, frames, limit=None):
        called.append(True)
        return frames

    called = []
    monkeypatch.setattr(TracerBase, "_filter_traceback_frames", newer)
    assert (run().outcome, any(called)) == ("pass", True)


def test_a_patch_that_does_not_fit_is_a_harness_error_even_if_wrapped(run, case):
    def compile_graph(name, exported):
        try:
            with tracing.step_counts_as_tensors():
                sys.modules["torch.optim.adam"]._get_value(1, "new")
        except Exception as error:
            raise RuntimeError("export failed") from error

    class Wrapping(TorchExport):
        def compile(self, program):
            return compile_stateless(program, compile_graph)

    with pytest.raises(HarnessError, match="our replacement for PyTorch's _get_value"):
        run(Wrapping())
