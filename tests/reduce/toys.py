"""`torch-export` with faults that no real compiler can be relied on to have."""

import os
import time
from pathlib import Path

from e2e import compile_stateless
from e2e_backends.torch_export import TorchExport, interpret


class Toy(TorchExport):
    """Hangs on `sin`, and refuses every second program that has a `cos`."""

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
