"""`e2e inspect` as a user runs it, on the real compilers."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.as_user import e2e, write

MODELS = """
    import torch
    from torch import nn
    from e2e import function_case, register_test_case, training_case

    @torch.library.custom_op("mine::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2
    twice.register_fake(torch.empty_like)

    class Attention(nn.Module):
        def forward(self, x):
            highest = torch.cummax(x, 1).values  # <script>document.title = "run"</script>
            return highest + torch.special.bessel_j0(x)

    class Block(nn.Module):
        def __init__(self, attn):
            super().__init__()
            self.linear, self.attn = nn.Linear(4, 4), attn
        def forward(self, x):
            return self.attn(self.linear(x))

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(Block(kind()) for kind in [nn.Tanh, Attention] * 2)
        def forward(self, x):
            for layer in self.layers:
                x = layer(x)
            x = torch.cond(x.sum() > -100, lambda y: y.sinh(), lambda y: y.cosh(), (x,))
            return twice(x)

    @register_test_case(Net)
    def Troubled(module, tu):
        module(tu.rand(3, 4))

    class OuterSum(nn.Module):
        def forward(self, x):
            sums = x.sum(1)
            return sums[:, None] + sums

    def buried():
        layers = [nn.Sequential(nn.Linear(2, 2), nn.Tanh()) for _ in range(12)]
        return nn.Sequential(*layers[:7], OuterSum(), *layers[7:])

    @register_test_case(buried)
    def Buried(module, tu):
        module(tu.rand(2, 2))

    @training_case(
        lambda: nn.Sequential(nn.Linear(2, 2, bias=False), nn.SiLU()),
        loss=lambda y, target: y.sum(),
        optimizer=torch.optim.SGD,
    )
    def Training(step, tu):
        step(tu.rand(3, 2), tu.rand(1))

    @function_case(lambda tu: tu.rand(3))
    def Fine(x):
        y = x.exp()
        y[1:] = x[:2]
        y.copy_(y.flip(0))
        return y.slice_scatter(x[:1], end=1)

    @function_case(lambda tu: tu.rand(3))
    def Invalid(x):
        return x[5]
"""
PLANTED = """
    import torch
    from e2e import Pipeline
    from e2e_backends.fronts import Fx
    from e2e_backends.runtimes import RefBackend

    class Planted(Fx):
        def lower(self, name, exported):
            for node in exported.graph.nodes:
                if node.target is torch.ops.aten.sinh.default:
                    node.target = torch.ops.aten.cosh.default
            return super().lower(name, exported)

    backend = Pipeline(Planted("linalg"), RefBackend())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    write(folder / "models.py", MODELS)
    write(folder / "planted.py", PLANTED)
    return folder


def inspect(folder, case, backend, *options):
    output = folder / f"{case} report"
    status, printed = e2e(
        folder, "inspect", case, "models.py", "--backend", backend, "-o", output.name, *options
    )
    assert (output / "report.json").exists(), printed
    report = json.loads((output / "report.json").read_text())
    return status, printed, report, (output / "index.html").as_uri()


def test_three_refusals_and_a_wrong_operator_are_all_named(folder, page):
    status, printed, report, address = inspect(folder, "Troubled", "planted:backend", "-n", "2")
    found = {
        each["operator"]: (
            each["ending"]["outcome"],
            each["count"],
            *(place["module"] for place in each["places"]),
        )
        for each in report["findings"]
    }
    assert status == 1
    assert found == {
        "torch.cummax": ("error", 2, "layers.1.attn", "layers.3.attn"),
        "torch.special.bessel_j0": ("error", 2, "layers.1.attn", "layers.3.attn"),
        "torch.ops.mine.twice.default": ("error", 1, ""),
        "Tensor.sinh": ("mismatch", 1, ""),
    }
    assert "at:    models.py:13: return highest + torch.special.bessel_j0(x)" in printed
    assert "failed to legalize operation 'torch.aten.cummax'" in printed

    page.goto(address)
    expect(page.locator("#verdict")).to_contain_text("4 are at fault")
    expect(page.locator("#findings tbody tr")).to_have_count(4)
    expect(page.locator("#findings tbody tr").first).to_contain_text("Tensor.sinh")
    expect(page.locator("#findings")).to_contain_text('<script>document.title = "run"</script>')
    expect(page).to_have_title("Troubled on planted:backend")

    files = [each["case_file"] for each in report["findings"]]
    names = [f"--case={Path(file).stem}" for file in files]
    _, printed = e2e(folder, "run", *files, *names, "--backend=planted:backend")
    assert "4 failed" in printed
    assert "MineTwice_9[planted:backend]: refused at lower" in printed


def test_a_fused_fault_is_located_among_a_dozen_layers(folder, page):
    status, printed, report, address = inspect(folder, "Buried", "iree-llvm-cpu")
    assert (status, report["model"]["outcome"], report["findings"]) == (1, "mismatch", [])
    assert report["first_wrong"]["module"] == "7"
    assert report["first_wrong"]["source"].endswith("return sums[:, None] + sums")
    assert "Observing Tensor.sum in module 7 makes the fault go away" in printed
    assert len(report["layers"]) == 25
    assert [layer["wrong"] for layer in report["layers"]].index(True) == 14

    page.goto(address)
    expect(page.locator("#first-wrong")).to_contain_text("Tensor.add in module 7")
    expect(page.locator("svg .right, svg .wrong")).to_have_count(25)
    right, wrong = (page.locator(f"svg .{kind}").first for kind in ("right", "wrong"))
    assert wrong.bounding_box()["y"] < right.bounding_box()["y"]
    page.locator("#layers summary").click()
    expect(page.locator("#layers .fault").first).to_be_visible()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_operator_of_the_backward_pass_has_its_layer(folder):
    status, _, report, _ = inspect(folder, "Training", "refbackend", "-n", "1")
    (finding,) = report["findings"]
    assert (status, finding["operator"]) == (1, "aten.silu_backward.default")
    assert finding["places"][0]["module"] == "model.1"
    assert finding["places"][0]["source"].startswith("the backward pass of the layer at models.py")


def test_a_model_that_is_right_exits_0_with_json(folder):
    status, printed, report, _ = inspect(folder, "Fine", "iree-llvm-cpu", "--json", "-n", "1")
    assert json.loads(printed[printed.index("{") :]) == report
    assert (status, report["distinct_calls"]) == (0, 7)
    # Alone, it overwrites its argument. The writes are to a temporary, there as in the model.
    assert [(f["operator"], f["counts"]) for f in report["findings"]] == [
        ("Tensor.slice_scatter", False)
    ]


def test_an_invalid_case_has_no_verdict(folder):
    status, printed, _, _ = inspect(folder, "Invalid", "torch-export", "-n", "1")
    assert status == 2
    assert "invalid case: eager raises IndexError" in printed


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-o", "."], "is not empty"),
        (["-n", "0"], "not a positive whole number"),
        (["-n", "1000"], "at most 64"),
    ],
)
def test_bad_options_are_refused(folder, options, said):
    status, printed = e2e(folder, "inspect", "Fine", "models.py", "--backend=refbackend", *options)
    assert (status, said in printed, "Traceback" in printed) == (2, True, False)
