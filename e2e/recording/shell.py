"""`run.sh`: commands as a script that exits with 1 if any of them fails."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from e2e.files import write_text
from e2e.rendering import render

NAME = "run.sh"
_WIDTH = 100


def write_shell(folder: Path, commands: Sequence[Sequence[str]], seconds: float | None) -> None:
    """With `seconds`, a command that takes longer has failed."""
    limit = ["timeout", f"{seconds:g}"] if seconds else []
    tools = dict.fromkeys(command[0] for command in commands)
    text = lines([[*limit, *command] for command in commands])
    write_script(
        folder / NAME, render("e2e.recording", "run.sh.jinja", tools=shlex.join(tools), text=text)
    )


def write_script(path: Path, text: str) -> None:
    write_text(path, text)
    path.chmod(path.stat().st_mode | 0o111)


def lines(commands: Sequence[Sequence[str]]) -> str:
    """For a shell, with long ones continued."""
    found = []
    for program, *words in commands:
        found.append(shlex.quote(program))
        for word in map(shlex.quote, words):
            if len(found[-1]) + len(word) > _WIDTH:
                found[-1:] = [f"{found[-1]} \\", " "]
            found[-1] += f" {word}"
    return "\n".join(found)
