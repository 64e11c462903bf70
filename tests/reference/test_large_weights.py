"""Models of real size: no copy that grows with the calls, and still no change unseen."""

import pytest
import torch
from torch import nn

from e2e import compile_stateless, register_test_case
from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.judge import noise, pieces
from e2e.reference import archive
from e2e.reference.trace import record
from e2e.reference.values import identical
from e2e_backends.torch_export import TorchExport, interpret
from tests.in_process import Altered, catalogue, run_here


def large_case(calls=3):
    @register_test_case(lambda: nn.Embedding(2**17, 17))
    def Large(module, tu):
        for _ in range(calls):
            module(tu.randint(3))


class Scribbling(TorchExport):
    """In its second call, it changes a row of the weights that no call reads."""

    def compile(self, program):
        def compile_graph(name, exported):
            run, calls = interpret(name, exported), []
            self.lifted = sum(each.nbytes for each in exported.state_dict.values())

            def scribbling(inputs):
                calls.append(inputs[0].data_ptr())
                if len(calls) == 2:
                    inputs[0][-1, -1] += 1
                return run(inputs)

            self.addresses = calls
            return scribbling

        return compile_stateless(program, compile_graph)


def test_a_write_to_the_weights_shows_at_its_call_though_they_are_never_copied(run):
    large_case()
    result = run(backend := Scribbling())
    assert [(m.call, m.name) for m in result.mismatches] == [(2, "weight"), (3, "weight")]
    assert "1 of 2228224 values differ, first at [131071,16]" in result.message
    assert len(set(backend.addresses)) == 1
    assert backend.lifted < 100


def test_a_write_that_pytorch_does_not_count_is_seen_late_in_a_long_scenario(cases):
    class Hides(nn.Embedding):
        def forward(self, x):
            if x.item() == 7:
                self.weight.detach().numpy()[70_001, 3] += 1
            return super().forward(x)

    @register_test_case(lambda: Hides(2**17, 17))
    def Long(module, tu):
        for number in range(10):
            module(torch.tensor(number))

    calls = record(cases["Long"]).calls
    assert [number for number, call in enumerate(calls) if call.written] == [7]


def test_all_calls_share_one_copy_of_the_weights(cases):
    large_case(calls=5)
    trace = record(cases["Large"])
    assert trace.weights == {"weight"}
    assert len({id(call.after.state["weight"]) for call in trace.calls}) == 1


@pytest.mark.parametrize(("suffix", "external"), [("basic", True), ("unhelped", False)])
def test_large_weights_stay_out_of_the_ir_unless_declined(tmp_path, suffix, external):
    case, _ = catalogue()[f"LargeWeights_{suffix}"]
    result = run_here(case, tmp_path, choose_backends(["iree-llvm-cpu"], Config())[0].load())
    assert (result.outcome, result.message) == ("pass", "")
    assert ("external-weights" in result.help) == external
    largest = max(file.stat().st_size for file in tmp_path.glob("*.mlir"))
    assert (largest < 100_000) == external


def test_what_iree_holds_of_the_weights_is_read_back(tmp_path):
    """A device has a copy of its own, so the memory that was lent proves nothing."""
    backend = choose_backends(["iree-llvm-cpu"], Config())[0].load()
    load = backend.runtime.load

    def with_a_damaged_copy(compiled, weights):
        copies = {name: array.copy() for name, array in weights.items()}
        max(copies.values(), key=len)[-1] = 7
        return load(compiled, copies)

    backend.runtime.load = with_a_damaged_copy
    result = run_here(catalogue()["LargeWeights_basic"][0], tmp_path, backend)
    assert result.signature == "state again.weight; state words.weight"


def test_small_weights_are_still_constants(cases, run):
    @register_test_case(lambda: nn.Linear(64, 64))
    def Small(module, tu):
        module(tu.rand(64))

    assert run().help == ["state-as-arguments"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool, torch.complex64])
def test_archived_copies_keep_their_values_when_paged_out(monkeypatch, dtype):
    monkeypatch.setattr(archive, "_ALLOWANCE_BYTES", 0)
    monkeypatch.setattr(archive, "_FILE_BYTES", 2**18)
    originals = [torch.randn(3, 11_111 * size).round().to(dtype) for size in (1, 2, 1, 9)]
    own = archive.Archive()
    copies = [own.copy(original) for original in originals]
    kept = [original.clone() for original in originals]
    for original in originals:
        original.zero_()
    archive.page_out()
    assert not any(copy.untyped_storage().resizable() for copy in copies)
    assert all(map(identical, copies, kept))
    assert not any(map(identical, copies, originals))


def test_a_fault_is_found_among_archived_copies(monkeypatch, cases, run):
    monkeypatch.setattr(archive, "_ALLOWANCE_BYTES", 0)

    @register_test_case(lambda: nn.Linear(40, 300))
    def Wide(module, tu):
        for _ in range(3):
            module(tu.rand(40, 40))

    def nudged(results):
        results[0][7, 9] += 0.1
        return results

    assert run().outcome == "pass"
    assert "1 of 12000 values differ, first at [7,9]" in run(Altered(nudged)).message


def test_going_by_pieces_changes_no_judgement(monkeypatch):
    torch.manual_seed(0)
    expected = torch.randn(7, 50)
    actual, other = (expected + 1e-3 * torch.randn(7, 50) for _ in range(2))
    wrong = torch.rand(7, 50) < 0.5

    def judged():
        left = noise.unexplained(wrong, expected, actual, [other])
        far = noise.too_far_to_judge(expected, actual, ())
        return left.tolist(), far.tolist(), noise.largest_error(expected, actual, wrong, 0.7)

    whole = judged()
    monkeypatch.setattr(pieces, "PIECE", 16)
    assert judged() == whole
