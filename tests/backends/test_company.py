"""A backend's outcomes are the same whichever other backends a run loads."""

import pytest
from torch_mlir import ir

from e2e_backends.runtimes.refbackend import _Jit
from tests.as_user import e2e, write

HALF = """
    from e2e import function_case

    @function_case(lambda tu: tu.rand(5).double())
    def Half(x):
        return x.half()
"""
CALLER = """
    llvm.func @{function}() -> i32
    llvm.func @_mlir_ciface_main() {{
      %unused = llvm.call @{function}() : () -> i32
      llvm.return
    }}
"""


def test_refbackend_rounds_to_f16_without_onnx_runtime_in_the_process(tmp_path):
    write(tmp_path / "half.py", HALF)
    status, printed = e2e(tmp_path, "run", "half.py", "--backend=refbackend", "--no-cache")
    assert (status, "1 passed" in printed) == (0, True), printed


def test_refbackend_links_to_the_c_library_and_to_nothing_else_in_the_process():
    def load(function):
        text = CALLER.format(function=function)
        return _Jit(ir.Module.parse(text, context=ir.Context()), ["main"])

    load("getpid")
    with pytest.raises(RuntimeError, match=r"Symbols not found: \[ Py_IsInitialized \]"):
        load("Py_IsInitialized")
