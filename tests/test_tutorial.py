"""The tutorial's commands, on its own files, print what it shows."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.as_user import e2e, write

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
FILES = re.findall(r"as `(\S+)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL)
STEPS = re.findall(r"```console\n\$ (.*?)\n(.*?)```", PAGE, re.DOTALL)


def run(folder, command):
    program, *arguments = shlex.split(command)
    if program == "e2e":
        return e2e(folder, *arguments)
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def rounded(text):
    """The last digits of `tanh` depend on the C library."""
    return re.sub(r"(\.\d{5})\d+", r"\1", text)


def shows(shown, printed):
    """`...` stands for any number of lines."""
    lines = rounded(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, rounded(printed)) is not None


def test_no_block_of_the_page_is_passed_over():
    assert PAGE.count("```") == 2 * (len(FILES) + len(STEPS))


def test_the_commands_print_what_the_page_shows(tmp_path):
    for name, source in FILES:
        write(tmp_path / name, source)
    failed = []
    for command, shown in STEPS:
        status, printed = run(tmp_path, command)
        assert status in (0, 1) and shows(shown, printed), f"$ {command}\n{printed}"
        if status:
            failed.append(shlex.split(command)[:3])
    assert failed == [["e2e", "run", "second.py"], ["sh", "report/run.sh"]]
