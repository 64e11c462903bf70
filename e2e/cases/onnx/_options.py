"""For ONNX's operators, the ranges of those options that PyTorch cannot express, or not all of.

An option is an attribute, or a constant if the operator has an input of that name. None leaves it
out. Only combinations on which ONNX Runtime and ONNX's evaluator agree are kept.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from e2e.operators.calls import Operand

Ranges = Mapping[str, Sequence[Any]]

f32, i32, u8 = Operand("f32"), Operand("i32"), Operand("u8")
_IMAGE, _BLOCK, _FLAG = [f32[1, 2, 7, 6]], [f32[3, 4, 5]], [0, 1]
_FAR = 2**63 - 1
_WINDOW: Ranges = {
    "auto_pad": ["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"],
    "pads": [None, [1, 1, 1, 1], [1, 0, 0, 1], [0, 1, 1, 0]],
    "strides": [[1, 1], [2, 2], [3, 2]],
    "dilations": [[1, 1], [2, 2], [1, 3]],
}
_POOL = {**_WINDOW, "X": _IMAGE, "kernel_shape": [[2, 2], [3, 2]], "ceil_mode": _FLAG}
_MAPPINGS = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
_RESIZE: Mapping[str, Sequence[Any]] = {
    "X": [f32[1, 2, 4, 5]],
    "coordinate_transformation_mode": [*_MAPPINGS, "half_pixel_symmetric"],
}
_SCALES = [[1.0, 1.0, 2.0, 4.0], [1.0, 1.0, 0.5, 0.75], [1.0, 1.0, 1.5, 1.25]]
_SIZES = [[1, 2, 8, 10], [1, 2, 1, 3]]
_ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
_REDUCE: Ranges = {
    "data": _BLOCK,
    "axes": [None, [-1, 0]],
    "keepdims": _FLAG,
    "noop_with_empty_axes": _FLAG,
}
_ARG: Ranges = {"data": [i32[4, 24]], "axis": [0, -1], "keepdims": [0], "select_last_index": _FLAG}
_INDICES = Operand("i64")[2, 2](given=(-1, 0, 1, -2))

OPTIONS: Mapping[str, Sequence[Ranges]] = {
    "AveragePool": [{**_POOL, "count_include_pad": _FLAG}],
    "MaxPool": [
        _POOL,
        {**_POOL, "auto_pad": ["NOTSET"], "storage_order": _FLAG, "Indices": [True]},
    ],
    "LpPool": [{**_POOL, "p": [1, 2, 3]}],
    "Conv": [{**_WINDOW, "X": _IMAGE, "W": [f32[4, 2, 2, 2], f32[4, 1, 3, 2]], "group": [1, 2]}],
    "ConvTranspose": [
        {
            **_WINDOW,
            "X": [f32[1, 2, 3, 4]],
            "W": [f32[2, 2, 3, 2]],
            "output_padding": [None, [1, 0]],
            "output_shape": [None, [6, 8]],
        }
    ],
    "Resize": [
        {**_RESIZE, "mode": ["nearest"], "nearest_mode": _ROUNDINGS, "scales": _SCALES},
        {**_RESIZE, "mode": ["nearest", "linear", "cubic"], "sizes": _SIZES},
        {**_RESIZE, "mode": ["linear", "cubic"], "scales": _SCALES},
        {
            "X": _RESIZE["X"],
            "mode": ["linear", "cubic"],
            "scales": _SCALES[1:2],
            "antialias": _FLAG,
            "exclude_outside": _FLAG,
            "cubic_coeff_a": [-0.5],
        },
        {
            "X": _RESIZE["X"],
            "mode": ["linear"],
            "axes": [[2, 3], [3, 2]],
            "sizes": [[8, 6]],
            "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
        },
    ],
    "Slice": [
        {
            "data": [f32[3, 7]],
            "starts": [[0], [2], [-2], [_FAR], [-9]],
            "ends": [[0], [2], [-1], [_FAR], [-_FAR]],
            "axes": [[1], [-2]],
            "steps": [[-1], [-2], [-3], [2]],
        }
    ],
    "Pad": [
        {
            "data": [f32[3, 4]],
            "mode": ["constant", "reflect", "edge", "wrap"],
            "pads": [[1, 2, 2, 0], [0, -1, 1, 2]],
            "axes": [None, [-1, 0]],
        }
    ],
    "CumSum": [{"x": _BLOCK, "axis": [0, -1], "exclusive": _FLAG, "reverse": _FLAG}],
    "ArgMax": [_ARG],
    "ArgMin": [_ARG],
    **{f"Reduce{kind}": [_REDUCE] for kind in ("Sum", "Mean", "Max", "Prod", "L2", "SumSquare")},
    "Gemm": [
        {
            **{name: [f32[3, 3]] for name in "AB"},
            "C": [None, f32[3, 1]],
            "alpha": [0.5],
            "beta": [-2.0],
            "transA": _FLAG,
            "transB": _FLAG,
        }
    ],
    "DepthToSpace": [{"input": [f32[1, 36, 2, 3]], "blocksize": [2, 3], "mode": ["DCR", "CRD"]}],
    "Mod": [{"A": [i32[4, 6], f32[4, 6]], "B": [i32[6], f32[6]], "fmod": _FLAG}],
    "BitShift": [{"X": [u8[4, 6]], "Y": [u8[6](given=(0, 1, 7))], "direction": ["LEFT", "RIGHT"]}],
    "TopK": [{"X": [i32[4, 24]], "K": [[3]], "axis": [0, -1], "largest": _FLAG, "Indices": [True]}],
    "Hardmax": [{"input": _BLOCK, "axis": [0, 1, -1]}],
    "Flatten": [{"input": _BLOCK, "axis": [0, 2, 3, -1, -3]}],
    "Shape": [{"data": _BLOCK, "start": [0, -2, -9], "end": [None, -1, 9]}],
    "Reshape": [{"data": [*_BLOCK, f32[3, 0]], "shape": [[0, -1], [0, 3]], "allowzero": _FLAG}],
    "Gather": [{"data": _BLOCK, "indices": [_INDICES], "axis": [0, 1, -1]}],
    "GatherElements": [{"data": [f32[2, 2]], "indices": [_INDICES], "axis": [0, -1]}],
    "GatherND": [{"data": [f32[2, 3, 4]], "indices": [_INDICES], "batch_dims": _FLAG}],
    "ScatterElements": [
        {
            "data": [f32[3, 3]],
            "indices": [_INDICES],
            "updates": [f32[2, 2]],
            "axis": [0, -1],
            "reduction": ["none", "add", "mul", "max", "min"],
        }
    ],
    "OneHot": [{"indices": [_INDICES], "depth": [3], "values": [[0.5, -2.0]], "axis": [0, 1, -1]}],
    "LRN": [{"X": [f32[5, 5, 2, 2]], "size": [1, 3, 5], "alpha": [0.5], "bias": [2.0]}],
    "LpNormalization": [{"input": _BLOCK, "axis": [0, -1], "p": [1, 2]}],
    "MeanVarianceNormalization": [{"X": _IMAGE, "axes": [None, [1], [-1, 2]]}],
    "LayerNormalization": [{"X": _BLOCK, "Scale": [f32[5], f32[4, 5]], "axis": [0, 1, -1]}],
    "EyeLike": [{"input": [f32[3, 4]], "k": [-4, -1, 2, 5]}],
    "Shrink": [{"input": _BLOCK, "bias": [0.0, 1.5], "lambd": [0.5]}],
    "Selu": [{"X": _BLOCK, "alpha": [2.0], "gamma": [0.5]}],
    "HardSigmoid": [{"X": _BLOCK, "alpha": [0.4, -0.4], "beta": [0.25]}],
    "ReverseSequence": [
        {
            "input": [f32[3, 3, 2]],
            "sequence_lens": [Operand("i64")[3](given=(1, 3, 2))],
            "batch_axis": _FLAG,
            "time_axis": _FLAG,
        }
    ],
}
"""By operator, its groups of options. An output's name as an option asks for that output too."""
