"""`pytest.skip` in a case or its file, on the way from the worker to pytest."""

import sys

from e2e.errors import UserError
from e2e.isolation.marks import reason_to_skip


class Skipped(UserError):
    """A case or a file asked not to be run. To a command that needs it, that is bad input."""

    def __init__(self, subject: str, reason: str) -> None:
        super().__init__(f"{subject} is skipped: {reason}")
        self.reason = reason


def skip_reason(error: BaseException) -> str | None:
    """None unless `error` is a skip. Only a case that has imported pytest can raise one."""
    pytest = sys.modules.get("pytest")
    if isinstance(error, Skipped):
        return error.reason
    if pytest and isinstance(error, pytest.skip.Exception):
        return str(error.msg or "no reason given").encode(errors="backslashreplace").decode()
    return None


def skip_if_marked(name: str, function: object) -> None:
    if (reason := reason_to_skip(name, function)) is not None:
        raise Skipped(name, reason or "no reason given")
