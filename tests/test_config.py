import re

import pytest

from e2e.config import Config, Variant, load_config
from e2e.errors import UserError


@pytest.mark.parametrize(
    "table",
    [
        "tool.torch-e2e",
        "tool.torch_e2e.backends.mine",
        "tool.torch.e2e",
        "tool.E2E",
        "Tool.e2e",
        "tools.e2e",
        '"tool.e2e"',
        "e2e",
    ],
)
def test_a_misspelt_table_is_refused(tmp_path, table):
    (tmp_path / "pyproject.toml").write_text(f"[{table}]\nmemory-limit-gb = 1\n")
    with pytest.raises(UserError, match=re.escape("the settings belong in [tool.e2e], not in")):
        load_config(tmp_path)


def test_the_tables_of_other_tools_are_theirs(tmp_path):
    text = "[tool.playwright-e2e]\n[tool.tox.env.e2e]\n[dependency-groups]\ne2e = []\n"
    (tmp_path / "pyproject.toml").write_text(text)
    assert load_config(tmp_path) == Config()


@pytest.mark.parametrize("limit", ["0", "true", "nan", "9" * 400], ids=lambda text: text[:4])
def test_a_limit_is_a_positive_number(tmp_path, limit):
    (tmp_path / "pyproject.toml").write_text(f"[tool.e2e]\nmemory-limit-gb = {limit}\n")
    with pytest.raises(UserError, match="must be a positive number"):
        load_config(tmp_path)


def test_an_empty_folder_name_is_refused(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.e2e]\nexpectations = ""\n')
    with pytest.raises(UserError, match="must name a folder"):
        load_config(tmp_path)


@pytest.mark.parametrize("row", [{"flag": ["-O3"]}, {"flags": "-O3"}])
def test_a_tables_variant_has_only_the_settings_of_a_variant(row):
    with pytest.raises(ValueError, match="a variant"):
        Variant.of({"base": "refbackend", **row})
