"""One MLIR context for many programs: making one takes as long as lowering a small program."""

import contextlib
from collections.abc import Iterator
from typing import Any

from torch_mlir import ir

# A context keeps every type and attribute that it has seen, so it must go now and then.
_CAPACITY_CHARACTERS = 1_000_000


class SharedContext:
    """Lends a context in which a program gets the same IR as in a new one."""

    def __init__(self) -> None:
        self._spare: Any = None
        self._room = 0

    @contextlib.contextmanager
    def lend(self) -> Iterator[Any]:
        """A context in which something has failed is not lent again."""
        context, self._spare = self._spare, None
        if context is None:
            context, self._room = ir.Context(), _CAPACITY_CHARACTERS
            context.enable_multithreading(False)  # Other workers have the other cores.
        yield context
        if self._room > 0:
            context.emit_error_diagnostics = False  # Lowering turns it on, and leaves it so.
            self._spare = context

    def holds(self, text: str) -> None:
        """Tell it of IR in the lent context."""
        # A resource's name is taken for good: a later program's would be given a suffix.
        self._room = 0 if "dense_resource<" in text else self._room - len(text)
