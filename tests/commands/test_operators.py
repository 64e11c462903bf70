from e2e.cli import main
from e2e.results.file import write_run
from e2e.results.records import Header, Outcome, Result, Run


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
