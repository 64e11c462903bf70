"""Running a module in a SPEC's environment."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2e.scratch import child
from e2e.toolchains.environment import Environment

_GRACE_SECONDS = 10


@contextlib.contextmanager
def started(
    environment: Environment, module: str, arguments: Sequence[str], log: Path, errors: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `python -m MODULE` in the environment, with its two output streams going to files."""
    command, variables = [*environment.command(module), *arguments], environment.variables()
    with (
        log.open("ab") as stdout,
        errors.open("ab") as stderr,
        child(command, variables, _GRACE_SECONDS, stdout=stdout, stderr=stderr) as process,
    ):
        yield process


def last_words(path: Path, lines: int = 3) -> str:
    text = path.read_text(errors="replace")
    return " ".join([line.strip() for line in text.splitlines() if line.strip()][-lines:])
