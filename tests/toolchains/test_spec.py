import re
import sys
from pathlib import Path

import pytest

from e2e.errors import UserError
from e2e.toolchains.environment import prepare
from e2e.toolchains.spec import Spec, parse_spec
from tests.gate import toys

COMPILED = """\
#    pip-compile --generate-hashes \\
--index-url https://example.org/

a==1 \\
    --hash=sha256:0a1b \\
    --hash=sha256:2c3d
    # via b
b==2 ; os_name == "nt" \\
    --hash=sha256:4e5f
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "requirements", "options"),
    [
        ("a==1 b>=2,<3", ["a==1", "b<3,>=2"], ()),
        ("a == 1 b >= 2", ["a==1", "b>=2"], ()),
        ("\ufeff# pins\r\na==1  # why\r\n\r\nb==2\r\n", ["a==1", "b==2"], ()),
        ('a==1; os_name == "nt"\nb==2', ['a==1; os_name == "nt"', "b==2"], ()),
        ("--pre -f 'my wheels' a==1", ["a==1"], ("--pre", "-f", "my wheels")),
        ("numpy ~= 2.0 b ~=1.1 c~= 3.0", ["numpy~=2.0", "b~=1.1", "c~=3.0"], ()),
        ("a (>= 1, != 2) b [x, y] === 3", ["a!=2,>=1", "b[x,y]===3"], ()),
        (COMPILED, ["a==1", 'b==2; os_name == "nt"'], ("--index-url", "https://example.org/")),
        (
            COMPILED.replace("\n", "\r\n").rpartition("    --hash")[0],
            ["a==1", 'b==2; os_name == "nt"'],
            ("--index-url", "https://example.org/"),
        ),
        ("pytest", ["pytest"], ()),
        ("a==1 " * 100, ["a==1"] * 100, ()),
    ],
)
def test_requirements(text, requirements, options):
    spec = parse_spec(text)
    assert ([str(r) for r in spec.requirements], spec.pip_options) == (requirements, options)
    assert parse_spec(spec.text) == spec  # Reports print the text in rerun commands.


def test_hashes_are_not_dropped_in_silence(capsys):
    parse_spec(COMPILED)
    assert "not its hashes" in capsys.readouterr().err


def test_paths():
    wheel = toys.wheel(Path("my build"), "1.0")
    assert parse_spec("current") == Spec("current")
    assert parse_spec("my build").directory == Path.cwd() / "my build"
    assert parse_spec(str(wheel)).wheels == (wheel.absolute(),)
    Path("python").symlink_to(sys.executable)
    assert parse_spec("./python").python == Path.cwd() / "python"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it names no package"),
        ("biuld", "biuld is not an existing path or an installed package"),
        ("../biuld/python", "is not an existing path or a requirement"),
        ("absent-1-py3-none-any.whl", "there is no file"),
        ("renamed.whl", "Invalid wheel filename"),
        ("venv", "give venv/bin/python"),
        ("pins.txt", '"$(cat FILE)"'),
        ("a==1 --target=elsewhere", "cannot hold the option --target"),
        ("a==1 -f", "-f needs a location"),
        ("'a==1", "cannot split it"),
        ("python0.1", "there is no python0.1 on PATH"),
        ("./script", "is not Python 3.11 or later"),
    ],
)
def test_a_bad_spec_is_explained(text, cause):
    files = {"venv/pyvenv.cfg": "", "pins.txt": "a==1", "renamed.whl": "", "script": "#!/bin/sh\n"}
    toys.write(Path(), files)
    Path("script").chmod(0o755)
    with pytest.raises(UserError, match=re.escape(cause)):
        prepare(parse_spec(text))
