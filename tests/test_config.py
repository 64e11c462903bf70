import re

import pytest

from e2e.config import Config, Variant, checked, load_config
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
    with pytest.raises(UserError, match="`memory-limit-gb` cannot be"):
        load_config(tmp_path)


def test_an_empty_folder_name_is_refused(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.e2e]\nexpectations = ""\n')
    with pytest.raises(UserError, match="`expectations` cannot be ''"):
        load_config(tmp_path)


@pytest.mark.parametrize("row", [{"flag": ["-O3"]}, {"flags": "-O3"}])
def test_a_tables_variant_has_only_the_settings_of_a_variant(row):
    with pytest.raises(ValueError, match=r"`flags?`"):
        checked({"base": "refbackend", **row}, Variant)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool]\ne2e = 1", "in [tool.e2e]: Expected `object`, got `int`"),
        ("[tool.e2e]\nmemory_limit_gb = 1", "unknown key `memory_limit_gb`; there are: backends,"),
        ("[tool.e2e.backends.a]", "in [tool.e2e.backends.a]: Object missing required field `base`"),
        ("[tool.e2e.backends.a]\nbase = 1", "`base` cannot be 1: Expected `str`"),
        ('[tool.e2e.backends.a]\nbase = "b"\nflags = [1]', "`flags` cannot be [1]: Expected `str`"),
        ('[tool.e2e.backends."a b"]\nbase = "b"', "'a b' cannot name a backend"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(UserError, match=rf"pyproject\.toml: .*{re.escape(message)}"):
        load_config(tmp_path)


def test_settings_are_read_despite_a_bom_crlf_and_blank_lines(tmp_path):
    lines = ["[tool.e2e]", "cache-limit-gb = 2", 'expectations = "known"', "[tool.e2e.backends.a]"]
    lines += ['base = "b"', 'flags = ["-O3"]', 'target = "vmvx"']
    (tmp_path / "pyproject.toml").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    variants = {"a": Variant("b", ("-O3",), target="vmvx")}
    assert load_config(tmp_path) == Config(variants, tmp_path / "known", None, 2)
