"""`--upstream`, on a small tree of our own in torch-mlir's layout."""

import pytest

from e2e.isolation.upstream import SUITE
from tests.as_user import e2e, results_in, write

INDEX = """
    from torch_mlir._version import torch_version_for_comparison, version

    def register_all_tests():
        if torch_version_for_comparison() > version.parse("2.0"):
            from . import shapes
"""
SHAPES = """
    import torch
    from torch_mlir_e2e_test.annotations import annotate_args, export
    from torch_mlir_e2e_test.framework import TestUtils
    from torch_mlir_e2e_test.registry import register_test_case

    class RowsOfFour(torch.nn.Module):
        @export
        @annotate_args([None, ([-1, -1, 4], torch.float32, True)])
        def forward(self, x):
            return x.view(-1, 4).sum(1)

    @register_test_case(module_factory=lambda: RowsOfFour())
    def RowsOfFour_basic(module, tu: TestUtils):
        module.forward(tu.rand(2, 3, 4))
        module.forward(tu.rand(3, 5, 4))
"""


@pytest.fixture
def folder(tmp_path):
    suite = tmp_path / "checkout" / SUITE
    write(suite / "__init__.py", INDEX)
    write(suite / "shapes.py", SHAPES)
    write(suite / "needs_a_build.py", "import torch_mlir._not_in_the_wheel")
    write(suite.parent / "framework.py", "raise ImportError('not ours to import')")
    return tmp_path


@pytest.mark.parametrize(("options", "entries"), [([], 1), (["--static-shapes"], 2)])
def test_its_cases_replace_the_catalogue(folder, options, entries):
    options = [*options, "--backend=refbackend", "--no-cache", "--results=r.jsonl"]
    status, printed = e2e(folder, "run", "--upstream", "checkout", *options)
    (result,) = results_in(folder / "r.jsonl").values()
    assert (result.case, result.area, result.entries) == ("RowsOfFour_basic", "upstream", entries)
    assert result.outcome == "pass" or entries == 1, printed
    assert status == (result.outcome != "pass")
    assert result.path == f"checkout/{SUITE}/shapes.py"


def test_a_wrong_path_says_what_was_looked_for(folder):
    status, printed = e2e(folder, "run", "--upstream", "checkout/projects")
    assert (status, f"{SUITE}/__init__.py" in printed) == (4, True)
