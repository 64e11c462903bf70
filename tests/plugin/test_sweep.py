"""Running the sweep: packs, and choosing by operator."""

import pytest

from e2e.isolation.listing import SWEEP_AREA, Wanted
from tests.as_user import e2e, results_in, write

FAULTY = """
import os
import torch
from e2e import compile_stateless
from e2e_backends.torch_export import TorchExport, interpret


class Faulty(TorchExport):
    def compile(self, program):
        return compile_stateless(program, self.compile_graph)

    def compile_graph(self, name, exported):
        with open("compilations.txt", "a") as log:
            log.write(".")
        given = [node.meta["val"] for node in exported.graph.find_nodes(op="placeholder")]
        dtypes = [value.dtype for value in given]
        if torch.int16 in dtypes:
            raise RuntimeError("no int16")
        if torch.int8 in dtypes:
            os.abort()
        function = interpret(name, exported)

        def run(inputs):
            if any(x.dtype is torch.int32 and x.max() == 2**31 - 1 for x in inputs):
                os.abort()
            results = list(function(inputs))
            for n, result in enumerate(results):
                wrong = result.dtype is torch.uint8 and len(results) == 1
                wrong |= result.dtype in (torch.uint8, torch.float16) and len(results) > 1
                results[n] = result + 1 if wrong else result
            return results

        return run
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sweep") / "faulty.py", FAULTY).parent


def run(folder, *options):
    (folder / "compilations.txt").write_text("")
    chosen = [SWEEP_AREA, "--tier=full", "-k", "Sweep.neg. and not constant and not size"]
    common = ["--backend=faulty:Faulty", "--no-cache", "--expectations=known", "--results=r.jsonl"]
    status, printed = e2e(folder, "run", *chosen, *common, *options)
    results = {case: result for (case, _), result in results_in(folder / "r.jsonl").items()}
    return status, printed, results, len((folder / "compilations.txt").read_text())


def test_no_failure_hides_another_call_and_each_is_as_it_is_alone(folder):
    status, printed, packed, _ = run(folder)
    assert status == 1
    failing = {(n.split(".")[3], r.outcome, r.stage) for n, r in packed.items() if r.stage}
    assert failing == {
        ("i16", "error", "compile"),
        ("i8", "crash", "compile"),
        ("i32", "crash", "run"),
        ("u8", "mismatch", "compare"),
    }
    assert [r.outcome for n, r in packed.items() if ".i32." in n] == ["pass", "pass", "crash"]
    assert {r.verdict for r in packed.values() if r.stage} == {"unexpected"}

    assert e2e(folder, "update", "r.jsonl")[0] == 0
    status, printed, again, compilations = run(folder, "-n2")
    assert status == 0, printed
    assert {n: r.cause for n, r in again.items()} == {n: r.cause for n, r in packed.items()}
    assert compilations < len(again) / 2
    assert "passed alone, but failed when packed with others:\n  Sweep.neg.default.f16" in printed

    status, printed, alone, compilations = run(folder, "--no-pack")
    assert (status, compilations >= len(alone)) == (0, True), printed
    assert not any(result.packed for result in alone.values())


def test_an_operator_chooses_what_calls_it_or_is_decomposed_into_it(tmp_path):
    status, printed = e2e(tmp_path, "list", "--operator=torch.aten.avg_pool2d.default", "--calls")
    assert status == 0, printed
    names = [line for line in printed.splitlines() if line[0] != " "]
    stems = {".".join(name.split(".")[:2]) for name in names}
    assert {"Sweep.avg_pool2d", "Sweep.avg_pool1d", "ModuleDb_AvgPool2d_eval"} <= stems
    assert any(name.startswith("DenseWindows") or "Pool" in name.split("_")[0] for name in names)
    assert not any("max_pool" in name for name in names)
    assert "        return torch.ops.aten.avg_pool2d.default(x, [" in printed


OWN = """
import torch
from e2e import function_case


@function_case(lambda tu: (tu.rand(2, 3), tu.rand(4, 3)))
def Linear_mine(x, weight):
    return torch.nn.functional.linear(x, weight)


@function_case(lambda tu: tu.rand(3))
def Sine_mine(x):
    return x.sin_()
"""


@pytest.mark.parametrize(
    ("operator", "chosen"),
    [("linear", "Linear_mine"), ("aten::mm", "Linear_mine"), ("sin", "Sine_mine")],
)
def test_a_users_own_cases_are_chosen_by_operator_too(tmp_path, operator, chosen):
    write(tmp_path / "mine.py", OWN)
    assert e2e(tmp_path, "list", "mine.py", "--operator", operator) == (0, f"{chosen}\n")


def test_a_mistyped_operator_is_named(tmp_path):
    status, printed = e2e(
        tmp_path, "list", write(tmp_path / "mine.py", OWN), "--operator=avgpool2d"
    )
    assert (status, "did you mean aten.avg_pool2d?" in printed) == (2, True), printed


def test_the_sweep_joins_a_lower_tier_on_one_backend_and_a_pass_can_keep_its_ir(tmp_path):
    name = "Sweep.add.Tensor.i64-u8.mixed.400099.huge"
    options = ["--backend=torch-export", "--sweep=refbackend-undecomposed", "--keep-ir"]
    cases = ["--case", name, "--case=AssignRows_basic", "--results=r.jsonl"]
    status, printed = e2e(tmp_path, "run", *options, *cases)
    assert status == 0, printed
    results = results_in(tmp_path / "r.jsonl")
    assert set(results) == {(name, "refbackend-undecomposed"), ("AssignRows_basic", "torch-export")}
    assert results[name, "refbackend-undecomposed"].lowered == ("aten.add.Tensor i64",)
    kept = tmp_path / "artifacts" / name / "refbackend-undecomposed/forward_0.torch.mlir"
    assert "torch.aten.add.Tensor" in kept.read_text()


@pytest.mark.parametrize(
    ("keyword", "made"),
    [
        *[
            (word, True)
            for word in ("", "pool2d", "AVG_pool2d.default.f16", "x or f16", "not x", "123")
        ],
        *[
            (word, False)
            for word in (
                "AssignRows",
                "max_pool2d",
                "conv or norm",
                "Sweep.add.",
                "add and not f16",
            )
        ],
    ],
)
def test_a_family_is_made_only_if_the_keyword_may_match_it(keyword, made):
    assert Wanted([""], keyword).may_be_in("Sweep.avg_pool2d.", "default f16") == made
