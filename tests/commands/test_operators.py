from e2e.cli import main
from e2e.results.file import write_run
from e2e.results.records import Header, Outcome, Result, Run
from tests.as_user import write


def table_of(tmp_path, capsys, *rows):
    results = [
        Result(f"Case{number}", "b", Outcome(outcome), operator=operator, direction=direction)
        for number, (operator, direction, outcome) in enumerate(rows)
    ]
    write_run(tmp_path / "run.jsonl", Run(Header("2026-01-01T00:00:00", {}), results))
    return main(["operators", str(tmp_path / "run.jsonl")]), capsys.readouterr()


def test_a_cell_shows_the_worst_of_its_cases(tmp_path, capsys):
    status, printed = table_of(
        tmp_path,
        capsys,
        ("aten.sum", "forward", "pass"),
        ("aten.sum", "forward", "error"),
        ("aten.sum", "forward", "mismatch"),
        ("aten.sum", "backward", "crash"),
        ("aten.abs", "forward", "pass"),
        ("aten.abs", "backward", "invalid"),
    )
    assert status == 0
    assert printed.out.splitlines() == [
        "operator  b forward  b backward",
        "aten.abs  passes     -",
        "aten.sum  wrong 1/3  refused",
    ]


def test_a_run_without_operators_says_which_tier_has_them(tmp_path, capsys):
    status, printed = table_of(tmp_path, capsys, ("", "", "pass"))
    assert (status, "--tier full" in printed.err) == (2, True)


def test_what_a_checkout_can_lower_and_no_case_reached_is_listed(tmp_path, capsys):
    definitions = "".join(
        f'def Torch_Aten{n}Op : Torch_Op<"aten.{n.lower()}", [' for n in ("Mm", "Sin", "Elu")
    )
    write(tmp_path / "include/torch-mlir/Dialect/Torch/IR/GeneratedTorchOps.td", definitions)
    write(
        tmp_path / "lib/Conversion/TorchToLinalg/A.cpp", "t.addIllegalOp<AtenMmOp,\n AtenSinOp>();"
    )
    write(
        tmp_path / "lib/Dialect/Torch/Transforms/DecomposeComplexOps.cpp",
        ": OpRewritePattern<AtenEluOp>",
    )
    lowered = ["aten.mm f32", "aten.elu f16", "aten.mm bf16"]
    result = Result(
        "A", "b", Outcome.PASS, operator="aten.mm", direction="forward", lowered=lowered
    )
    write_run(run := tmp_path / "run.jsonl", Run(Header("2026-01-01T00:00:00", {}), [result]))
    assert main(["operators", str(run), "--upstream", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "aten.mm   bf16 f32" in printed
    assert (
        "1 of the 2 operators with a lowering to linalg were lowered. These were not:\n  aten.sin"
        in printed
    )
    assert "1 of the 1 operators with a decomposition" in printed
    assert main(["operators", str(run), "--upstream", str(tmp_path / "lib")]) == 2
    assert "is no checkout of torch-mlir" in capsys.readouterr().err
