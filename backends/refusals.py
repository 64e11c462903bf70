"""Keeping the IR that a failed pass leaves, which names what the diagnostic does not."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def keeping_ir(module: Callable[[], Any]) -> Iterator[None]:
    """`module` gives what the passes worked on. It is asked only if the diagnostic is vague."""
    try:
        yield
    except Exception as error:
        vars(error)["failed_ir"] = lambda: module().operation.get_asm(
            large_elements_limit=16, enable_debug_info=True, use_local_scope=True
        )
        raise
