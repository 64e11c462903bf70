"""`e2e reduce` as a user runs it."""

import pytest

from e2e import cli
from tests.as_user import e2e
from tests.reduce.plant import plant
from tests.reduce.trials import run_script, write_case

TRAINING = """
    def net():
        return nn.Sequential(
            nn.Conv2d(1, 1, 2, bias=False),
            nn.Flatten(),
        )

    @training_case(net, loss=F.mse_loss, optimizer=lambda p: torch.optim.SGD(p, lr=0.1))
    def Train(step, tu):
        step(tu.rand(1, 1, 2, 3), tu.rand(1, 2, low=2, high=3))
"""


def test_a_bug_planted_in_the_importer_is_traced_from_a_training_step(trials_for, tmp_path):
    plant(tmp_path / "site")
    file = write_case(tmp_path, "Train", TRAINING).file
    status, printed = e2e(tmp_path, "reduce", "Train", file, "--backend=refbackend", "-o", "out")
    assert status == 0, printed
    assert "first operation to go wrong: aten.convolution_backward" in printed
    assert "the backward pass of the layer at" in printed
    assert ": nn.Conv2d(1, 1, 2, bias=False)," in printed
    assert "at fault: torch-mlir's FX importer" in printed
    out = tmp_path / "out"
    report = (out / "report.md").read_text()
    script, details = (out / "repro.py").read_text(), (out / "details.md").read_text()
    for part in (
        "begins in the importer, at `aten.relu`",
        "[FAILED]",
        "| `torch-mlir` |",
        "| `CPU` |",
    ):
        assert part in report
    assert report.count("torch-mlir-opt ") == 1
    assert len(script.splitlines()) < 60
    for private in (str(tmp_path), "e2e ", "workaround", "decomposed-torch", "Attempt", "Train"):
        assert private not in report
    assert " to 1 operation," in details
    assert "only sometimes" not in details  # case.py was run, and fails as well.
    assert "torch.aten.convolution_backward" in (out / "forward_0.torch.mlir").read_text()
    assert "e2e" not in (out / "repro.py").read_text()
    assert "from torch_mlir_e2e_test.registry import" in (out / "regression_case.py").read_text()
    # Without the planted copy on the path, the bug is fixed.
    assert run_script(trials_for("refbackend"), f"{script}\nraise SystemExit(0)") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reduce A --backend refbakend -o new", "Did you mean refbackend?"),
        ("reduce A --backend refbackend -o mine", "mine is not empty"),
        ("reduce A --backend refbackend -o mine/report.md", "is a file"),
        ("reduce A --backend refbackend -o mine/report.md/new", "cannot make"),
        ("reduce A absent.py --backend refbackend -o new", "no such case file"),
        ("fuzz --backend refbackend -o mine", "mine is not empty"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.md").write_text("mine")
    assert cli.main(arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "report.md"]
    assert (tmp_path / "mine/report.md").read_text() == "mine"


@pytest.mark.parametrize("option", ["--minutes=0", "--minutes=nan", "--programs=-1"])
def test_limits_are_positive(capsys, option):
    with pytest.raises(SystemExit):
        cli.main(["fuzz", "--backend=refbackend", option])
    assert "is not a positive" in capsys.readouterr().err
