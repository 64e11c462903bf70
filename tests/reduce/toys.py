"""What the tests run inside the worker."""

import os
import time
from pathlib import Path

from e2e import compile_stateless
from e2e.torch_internals import fast_decomposition
from e2e_backends.torch_export import TorchExport, interpret


class Toy(TorchExport):
    """Faults that no real compiler can be relied on for: it hangs, and fails every other time."""

    def compile(self, program):
        def compile_graph(name, exported):
            if "aten.sin" in str(exported):
                time.sleep(600)
            if "aten.cos" in str(exported):
                mark = Path(os.environ["TMPDIR"], "refused")  # It outlasts the worker.
                if not mark.exists():
                    mark.touch()
                    raise RuntimeError("not this time")
                mark.unlink()
            return interpret(name, exported)

        return compile_stateless(program, compile_graph)


def run_main(script):
    """Run a `repro.py` where its imports are already paid for."""
    try:
        with fast_decomposition.enabled():
            exec(script, {"__name__": "__main__"})
    except SystemExit as ending:
        return ending.code
