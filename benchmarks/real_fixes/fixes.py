"""Commits of torch-mlir that fix a wrong answer. They are model-labelled."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from e2e.operators.calls import Call


@dataclass(frozen=True)
class Fix:
    commit: str
    what: str
    operators: Sequence[str]
    trigger: Callable[[Call], object]
    """Whether a call is of the kind that the commit speaks of. No other counts."""
    iree: str
    """A release from before it, which embeds the old lowering. Empty if `backend` is a plant."""
    backend: str = "DECOMPOSED"
    """In `lowerings.py`."""
    stops: str = ""
    """Part of the cause, if in that release the bug itself stops the compiler or its code."""


def of(*dtypes: str) -> Callable[[Call], bool]:
    return lambda call: any(operand.dtype in dtypes for operand in call.data)


def crops(call: Call, strided: bool) -> bool:
    """Whether a transposed convolution has more padding than its dilated kernel reaches."""
    given = call.arguments
    if not given.get("transposed") or (max(given["stride"]) > 1) != strided:
        return False
    rows = zip(given["padding"], given["dilation"], given["weight"].shape[2:], strict=False)
    return any(padding > dilation * (size - 1) for padding, dilation, size in rows)


def one_long_side(call: Call) -> bool:
    return sum(size > 1 for size in call.arguments["weight"].shape[2:]) == 1


HALVES = of("f16", "bf16")
CONVOLUTIONS = ("aten.convolution", "aten._convolution")
FIXES = (
    Fix(
        "6d0186baf",
        "batch_norm of f16 in inference",
        ["aten.batch_norm", "aten.native_batch_norm"],
        lambda c: of("f16")(c) and not c.arguments["training"],
        "3.10.0",
        "UNDECOMPOSED",
    ),
    Fix(
        "14e934026",
        "max and min of bool",
        ["aten.max", "aten.min", "aten.amax", "aten.amin"],
        of("bool"),
        "3.10.0",
    ),
    Fix(
        "9f615e599",
        "nonzero with dynamic sizes",
        ["aten.nonzero"],
        lambda c: c.grown,
        "3.10.0",
        "WITHOUT_F64",
        stops="crash at run",
    ),
    Fix(
        "f5cc7edc3",
        "right shifts",
        ["aten.__rshift__", "aten.bitwise_right_shift"],
        lambda c: c.values == "plain" or of("u8")(c),
        "3.10.0",
    ),
    Fix("abaac6157", "nms", ["torchvision.nms"], of("f32"), "3.10.0"),
    Fix(
        "e20660756",
        "uint8 added to a wider dtype",
        ["aten.add", "aten.sub"],
        lambda c: of("u8")(c) and of("i64", "f32")(c),
        "3.10.0",
    ),
    Fix(
        "35010fc69",
        "as_strided of a view",
        ["aten.as_strided"],
        lambda c: c.data[0].form,
        "",
        "FlattenedAsStrided",
    ),
    Fix(
        "ee347ea54",
        "instance_norm of f16",
        ["aten.instance_norm"],
        lambda c: of("f16")(c) and c.data[0].size > 4000,
        "3.10.0",
        "UNDECOMPOSED",
    ),
    Fix("07905a739", "matmul in half precision", ["aten.matmul"], HALVES, "3.10.0", "UNDECOMPOSED"),
    Fix(
        "f2a192c11",
        "the input gradient of a flat kernel",
        ["aten.convolution_backward"],
        lambda c: of("f32")(c) and c.values == "plain" and one_long_side(c),
        "3.10.0",
    ),
    Fix(
        "68e74f1e0",
        "convolution_backward in half precision",
        ["aten.convolution_backward"],
        HALVES,
        "",
        "NARROW_SUMS",
    ),
    Fix(
        "750bdb539",
        "a strided transposed convolution that crops",
        CONVOLUTIONS,
        lambda c: c.values == "plain" and crops(c, strided=True),
        "3.4.0",
    ),
    Fix(
        "4b206d70b",
        "the divisor of average pooling",
        ["aten.avg_pool2d"],
        lambda c: c.values == "plain" and not re.search(r"divisor_override=-?\d", str(c)),
        "3.4.0",
    ),
    Fix(
        "8b6ddd3d6",
        "any transposed convolution that crops",
        CONVOLUTIONS,
        lambda c: c.values == "plain" and (crops(c, strided=False) or crops(c, strided=True)),
        "3.3.0",
        stops="offsets to be non-negative",
    ),
)

ONLY_ONNX = (
    Fix(
        "45e1703c1",
        "average pooling with dilation",
        ["onnx.AveragePool"],
        lambda c: max(c.arguments["dilations"]) > 1,
        "3.10.0",
        "ONNX",
    ),
    Fix(
        "eec02e9dc",
        "a slice with a negative step",
        ["onnx.Slice"],
        lambda c: c.arguments["steps"][0] < 0,
        "3.10.0",
        "ONNX",
    ),
    Fix(
        "c852e8407",
        "nearest resize, half-pixel with floor",
        ["onnx.Resize"],
        lambda c: {"half_pixel", "floor"} <= set(map(str, c.arguments.values())),
        "3.10.0",
        "ONNX",
    ),
)

HELD_OUT = (
    Fix(
        "38a0a5a6c",
        "the size of max pooling under ceil_mode",
        ["aten.max_pool2d", "aten.max_pool2d_with_indices"],
        lambda c: c.values == "plain" and c.arguments.get("ceil_mode"),
        "3.0.0",
    ),
    Fix("061bbc5e1", "bmm in half precision", ["aten.bmm"], HALVES, "3.0.0"),
    Fix(
        "ee08942c8",
        "pow of a float and an integer",
        ["aten.pow"],
        lambda c: len(c.data) == 2 and of("f32", "f16")(c) and of("i64", "u8")(c),
        "3.0.0",
    ),
)
"""The three before those, back to IREE 3.0.0. They were picked once the rules had been written."""
