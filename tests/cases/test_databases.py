"""The generated cases. They are imported in a process of their own, as the full tier does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.isolation.listing import CATALOGUE, DATABASE_PREFIXES, DATABASES, SWEEP_AREA, case_files
from e2e.results.patterns import family_of
from tests.as_user import e2e, results_in, shipped


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    others = [area for area in CATALOGUE.glob("[a-z]*/") if area != SWEEP_AREA]
    status, printed = e2e(tmp_path_factory.mktemp("list"), "list", "--tier=full", *others)
    assert status == 0, printed
    return set(printed.split())


def test_only_the_full_tier_imports_the_databases():
    assert not any(file.parent == DATABASES for file in case_files([CATALOGUE]))
    assert sum(file.parent == DATABASES for file in case_files([CATALOGUE], "full")) == 3


@pytest.mark.parametrize(
    "suffix",
    [
        *(f"add_forward_{dtype}" for dtype in ("f32", "f16", "f64", "i64", "u8", "bool")),
        *("add_forward_f32_broadcast", "add_inplace_f32", "add_backward_f32"),
        *(f"sum_forward_f32_{kind}" for kind in ("negative", "options")),
        "cat_forward_f32_empty",
    ],
)
def test_an_operator_has_each_of_its_forms(names, suffix):
    assert f"OpDb_{suffix}" in names


@pytest.mark.parametrize("backend", ["refbackend", "iree-llvm-cpu", "torch-export"])
def test_names_are_those_that_the_expectations_were_recorded_with(names, backend):
    recorded = {name for known in shipped(backend) for name in known.cases if not family_of(name)}
    assert any(name.startswith(DATABASE_PREFIXES) for name in recorded)
    assert recorded - names == set()


def test_the_manual_lists_what_is_left_out():
    script = """
from e2e.authoring import registry
from e2e.cases.databases import module_db, op_db
for family in registry.FAMILIES.values():
    family.members
print(*op_db.LEFT_OUT, *module_db.LEFT_OUT, sep="\\n")
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    left_out = set(re.findall(r"^[\w.]+", printed, re.MULTILINE))
    manual = (Path(__file__).parents[2] / "docs/coverage.md").read_text(encoding="utf-8")
    table = manual.partition("### Left out")[2].partition("\n## ")[0]
    assert "bernoulli" in left_out
    assert set(re.findall(r"`([\w.]+)`", table)) == left_out


def test_each_kind_of_case_runs_and_finds_its_cell_of_the_support_table(tmp_path):
    chosen = "OpDb_mul_inplace or OpDb_mul_backward or Db_BatchNorm1d_train or OptimDb_Adamax_basic"
    options = ["--tier=full", "--backend=refbackend", "--no-cache", "--results=r.jsonl"]
    status, printed = e2e(tmp_path, "run", "-k", chosen, *options)
    assert status == 0, printed
    results = results_in(tmp_path / "r.jsonl").values()
    assert {(r.outcome, r.area, r.operator, r.direction) for r in results} == {
        ("pass", "op_db", "aten.mul_", "forward"),
        ("pass", "op_db", "aten.mul", "backward"),
        ("pass", "module_db", "", ""),
        ("pass", "optim_db", "", ""),
    }


def test_a_database_is_chosen_by_its_name_and_not_as_another_area(tmp_path):
    chosen = "module_db and not architectures"
    status, printed = e2e(tmp_path, "run", "--tier=full", "-k", chosen, "--collect-only", "-q")
    assert status == 0, printed
    assert "module_db.py::ModuleDb_Linear_eval[refbackend]" in printed
