"""The environment variables, any of which a compiler may read."""

import os
import re

from e2e.cache.named import Named
from e2e.cache.store import key_of

_IGNORED = re.compile(
    # These differ from one terminal, login or CI job to the next.
    r"_|SHLVL|(OLD)?PWD|PS1|HIST\w*|TERM\w*|COLORTERM|(NO|FORCE)_COLOR|LS_COLORS|COLUMNS|LINES"
    r"|TMUX\w*|STY|WINDOWID|DISPLAY|XAUTHORITY|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM"
    r"|(SSH|DBUS|XDG|VSCODE|SYSTEMD|GITHUB|RUNNER|ACTIONS|CI|PYTEST)_\w*"
    # A run sets these itself. What is imported counts by its files, and not by where they are.
    r"|TMPDIR|TORCHINDUCTOR_CACHE_DIR|\w+_TELEMETRY|PYTHONPATH"
)


class Environment:
    def __init__(self) -> None:
        self._seen: dict[str, str] | None = None
        self._digest = ""

    def digest(self) -> str:
        """Of the variables as they are now, which a case may have set, and of what they name."""
        counted = {k: v for k, v in sorted(os.environ.items()) if not _IGNORED.fullmatch(k)}
        if counted != self._seen:
            # Apart, so that one which names too much hides nothing of another.
            named = [Named().follow([value]).states for value in dict.fromkeys(counted.values())]
            self._seen, self._digest = counted, key_of(counted, named)
        return self._digest
