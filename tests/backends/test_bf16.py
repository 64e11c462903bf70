"""`refbackend` rounds to bf16 on any CPU."""

import ctypes
import math

import numpy as np
import pytest
import torch
from torch_mlir import ir
from torch_mlir.execution_engine import ExecutionEngine

from e2e import function_case
from e2e_backends.runtimes.bf16 import ROUNDING_TO_BF16
from e2e_backends.table import BACKENDS

# By name, so that a CPU with an instruction for it tests the functions too.
CALLER = """
llvm.func @_mlir_ciface_{kind}(%x: {kind}) -> f32 {{
  %short = llvm.call @{function}(%x) : ({kind}) -> bf16
  %wide = llvm.fpext %short : bf16 to f32
  llvm.return %wide : f32
}}
"""


@pytest.fixture(scope="module")
def rounded():
    names = {"f32": "__truncsfbf2", "f64": "__truncdfbf2"}
    text = ROUNDING_TO_BF16 + "".join(CALLER.format(kind=k, function=f) for k, f in names.items())
    engine = ExecutionEngine(ir.Module.parse(text, context=ir.Context()))

    def call(kind, value):
        given = (ctypes.c_float if kind == "f32" else ctypes.c_double)(value)
        engine.invoke(kind, ctypes.pointer(given), ctypes.pointer(result := ctypes.c_float()))
        return result.value

    return call


@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_it_rounds_as_pytorch_does(rounded, kind):
    high = np.random.default_rng(0).integers(0, 2**16, 200, dtype=np.uint32) << 16
    high = np.append(high, np.uint32([0, 0x7F7F0000, 0x7F800000, 0xFF800000, 0x7FFF0000]))
    low = np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    values = torch.from_numpy((high[:, None] | low).ravel().view(np.float32))
    found = torch.tensor([rounded(kind, value) for value in values.tolist()])
    torch.testing.assert_close(found, values.bfloat16().float(), rtol=0, atol=0, equal_nan=True)


def test_f64_is_rounded_only_once(rounded):
    near_ties = [1 + 2**-8 + 2**-40, -(1 + 3 * 2**-8 - 2**-40), 1e300, 1e-300]
    assert [rounded("f64", x) for x in near_ties] == [1 + 2**-7, -(1 + 2**-7), math.inf, 0]


def test_a_program_finds_the_functions(run):
    @function_case(lambda tu: (tu.rand(9), tu.rand(9).double()))
    def Rounds(x, y):
        return x.bfloat16().float(), y.bfloat16().float()

    result = run(BACKENDS["refbackend"]()())
    assert result.outcome == "pass", result.message
