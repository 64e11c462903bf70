"""The operators that programs compute with, each as the text of a call.

`{x}` is the tensor that the operator is applied to, `{a|b}` is a choice, and any other `{name}` is
an operand or an option that `operands.py` draws to fit. Views and writes are in `moves.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

# The kinds of dtype that an operator takes: floats, integers, bools.
FLOAT, INTEGER, BOOL, NUMBER, ANY = "f", "i", "b", "fi", "fib"

_COMMON = """
    add sub mul div matmul linear relu tanh sigmoid exp neg abs gelu sqrt sum mean amax softmax cat
    where maximum transpose reshape unsqueeze clamp
"""
COMMON = frozenset(_COMMON.split())
"""Those that most real programs have. Their pairs are tried first."""


@dataclass(frozen=True)
class Operator:
    name: str
    family: str
    takes: str
    call: str
    least_rank: int


def _family(family: str, least_rank: int, *rows: tuple[str, str, str]) -> Iterator[Operator]:
    """A row has the kinds of dtype, the names, and their call with `NAME` for each."""
    for takes, names, call in rows:
        for name in names.split():
            yield Operator(name, family, takes, call.replace("NAME", name), least_rank)


_ELEMENTWISE = _family(
    "elementwise",
    0,
    (NUMBER, "abs neg sign square relu", "{x}.NAME()"),
    (FLOAT, "exp exp2 expm1 sin cos sinh cosh tanh atan asinh erf erfc sigmoid", "{x}.NAME()"),
    (FLOAT, "floor ceil round trunc frac deg2rad", "{x}.NAME()"),
    (FLOAT, "log log2 log10 log1p sqrt rsqrt reciprocal", "{positive}.NAME()"),
    (FLOAT, "asin acos atanh tan", "{small}.NAME()"),
    (FLOAT, "silu mish relu6 selu hardswish hardsigmoid logsigmoid softsign", "F.NAME({x})"),
    (FLOAT, "gelu", "F.gelu({x}{|, approximate='tanh'})"),
    (FLOAT, "elu celu leaky_relu hardshrink softshrink", "F.NAME({x}{|, 0.25|, 1.5})"),
    (FLOAT, "softplus", "F.softplus({x}{|, 2|, 0.5, 1})"),
    (FLOAT, "hardtanh", "F.hardtanh({x}{|, -0.5, 2})"),
    (FLOAT, "threshold", "F.threshold({x}, {number}, {number2})"),
    (FLOAT, "prelu", "F.prelu({x}, {channels})"),
    (FLOAT, "nan_to_num", "{x}.nan_to_num()"),
    (NUMBER, "clamp", "{x}.clamp({-1, 2|min={number}|max={number}|min={other}|max={other}})"),
    (NUMBER, "pow", "{{x} ** {2|3}|{positive} ** {0.5|-1.0|1.5}|2 ** {small}}"),
    (NUMBER, "add", "{{left} + {right}|{left} + {right}|{x} + {number}}"),
    (NUMBER, "add sub", "{left}.NAME({right}{||, alpha={2|-3}})"),
    (NUMBER, "sub", "{{left} - {right}|{number} - {x}}"),
    (NUMBER, "mul", "{{left} * {right}|{left} * {right}|{x} * {number}}"),
    (NUMBER, "div", "{{x} / {divisor}|{x} / {2|3|-4}|{number} / {positive}}"),
    (NUMBER, "div", "{x}.div({{divisor}|3|-2}, rounding_mode={'floor'|'trunc'})"),
    (NUMBER, "remainder fmod floor_divide", "{x}.NAME({{divisor}|3|-2})"),
    (NUMBER, "maximum minimum fmax fmin", "torch.NAME({left}, {right})"),
    (FLOAT, "logaddexp logaddexp2 hypot", "torch.NAME({left}, {right})"),
    (FLOAT, "atan2 xlogy copysign", "torch.NAME({x}, {divisor})"),
    (FLOAT, "lerp", "{x}.lerp({other}, {0.25|1.5|{same}})"),
    (FLOAT, "addcmul", "{x}.addcmul({other}, {same}{|, value=-0.5})"),
    (FLOAT, "addcdiv", "{x}.addcdiv({same}, {divisor}{|, value=-0.5})"),
    (INTEGER + BOOL, "bitwise_and bitwise_or bitwise_xor", "{left}.NAME({right})"),
    (INTEGER + BOOL, "bitwise_not", "{x}.bitwise_not()"),
    (INTEGER, "bitwise_left_shift bitwise_right_shift", "{x}.NAME({1|3})"),
    (NUMBER, "where", "torch.where({mask}, {{x}, {other}|{x}, {number}|{number}, {x}})"),
    (BOOL, "where", "torch.where({x}, {value}, {value2})"),
    (NUMBER, "masked_fill", "{x}.masked_fill({mask}, {number})"),
    (NUMBER, "full_like", "torch.full_like({x}, {number})"),
    (ANY, "zeros_like ones_like", "torch.NAME({x})"),
)
_COMPARISONS = _family(
    "comparison",
    0,
    (NUMBER, "gt ge lt le eq ne", "{{left}.NAME({right})|{x}.NAME({number})}"),
    (ANY, "logical_and logical_or logical_xor", "{left}.NAME({right})"),
    (ANY, "logical_not", "{x}.logical_not()"),
    (FLOAT, "isnan isinf signbit", "{x}.NAME()"),
)
_CASTS = _family(
    "cast",
    0,
    (ANY, "float double half bfloat16 long int short bool", "{x}.NAME()"),
    (ANY, "to", "{x}.to(torch.{dtype})"),
)
_REDUCTIONS = _family(
    "reduction",
    1,
    (ANY, "sum", "{x}.sum({{dim}|{dim}|{dims}|{dim}, keepdim=True|{dims}, keepdim=True|})"),
    (FLOAT, "mean", "{x}.mean({{dim}|{dim}|{dims}|{dim}, keepdim=True|{dims}, keepdim=True|})"),
    (NUMBER, "amax amin", "{x}.NAME({{dim}|{dims}}{keepdim})"),
    (NUMBER, "max min", "{x}.NAME({dim}{keepdim}).{values|indices}"),
    (NUMBER, "argmax argmin", "{x}.NAME({|{dim}{keepdim}})"),
    (NUMBER, "aminmax", "{x}.aminmax(dim={dim}{keepdim}).{min|max}"),
    (NUMBER, "prod", "{small}.prod({dim}{keepdim})"),
    (ANY, "any all", "{x}.NAME({|{dim}{keepdim}})"),
    (ANY, "count_nonzero", "{x}.count_nonzero({dim})"),
    (FLOAT, "var std", "{x}.NAME({{dim}|{dims}}{|, correction=0}{keepdim})"),
    (FLOAT, "var_mean", "torch.var_mean({x}, {dim}{keepdim})[{0|1}]"),
    (FLOAT, "logsumexp nansum", "{x}.NAME({dim}{keepdim})"),
    (FLOAT, "norm", "{x}.norm({1|2}, {dim}{keepdim})"),
    (FLOAT, "vector_norm", "torch.linalg.vector_norm({x}, {1|2|3|torch.inf}, {dims}{keepdim})"),
    (FLOAT, "cosine_similarity", "F.cosine_similarity({x}, {same}, {dim})"),
    (FLOAT, "mse_loss l1_loss smooth_l1_loss huber_loss", "F.NAME({x}, {same}{reduction})"),
    (FLOAT, "binary_cross_entropy_with_logits", "F.NAME({x}, {same}{reduction})"),
    (FLOAT, "cross_entropy nll_loss", "F.NAME({matrix}, {classes}{reduction})"),
)
_SCANS = _family(
    "scan",
    1,
    (NUMBER, "cumsum", "{x}.cumsum({dim})"),
    (FLOAT, "cumprod logcumsumexp", "{small}.NAME({dim})"),
    (NUMBER, "cummax", "{x}.cummax({dim}).values"),
    (NUMBER, "sort", "{x}.sort(dim={dim}{|, descending=True}, stable=True).{values|indices}"),
    (NUMBER, "topk", "{x}.topk({count}, {dim}{|, largest=False}).values"),
    (NUMBER, "kthvalue", "{x}.kthvalue({count}, {dim}{keepdim}).values"),
    (NUMBER, "diff", "{x}.diff(dim={dim})"),
)
_PRODUCTS = _family(
    "product",
    1,
    (NUMBER, "matmul", "{{x} @ {factor}|{x} @ {factor}|{x} @ {last}|{x} @ {transposed}}"),
    (NUMBER, "mm", "{matrix}.mm({factor})"),
    (NUMBER, "mv", "{matrix}.mv({last})"),
    (NUMBER, "bmm", "{sequence}.bmm({transposed})"),
    (NUMBER, "dot", "{vector}.dot({same})"),
    (NUMBER, "outer", "{vector}.outer({last})"),
    (FLOAT, "linear", "F.linear({x}, {weight}{|, {bias}})"),
    (FLOAT, "addmm", "torch.addmm({bias}, {matrix}, {factor}{|, beta=0.5, alpha=-2})"),
    (FLOAT, "baddbmm", "torch.baddbmm({single}, {sequence}, {transposed}{|, beta=2, alpha=0.5})"),
    (FLOAT, "einsum", "torch.einsum('{ij,kj->ik|ij,ij->j|ij,ik->kj|ij,ij}', {matrix}, {same})"),
    (FLOAT, "tensordot", "torch.tensordot({x}, {factor}, 1)"),
    (
        FLOAT,
        "scaled_dot_product_attention",
        "F.NAME({image}, {same}, {same2}{|, is_causal=True|, scale=0.25})",
    ),
)
_STRIDED = "stride={1|1|2|3}, padding={0|1|2}, dilation={1|1|2}, groups={groups}"
_CONVOLUTIONS = _family(
    "convolution",
    1,
    (FLOAT, "conv1d", f"F.conv1d({{sequence}}, {{kernel}}, {{None|{{bias}}}}, {_STRIDED})"),
    (FLOAT, "conv2d", f"F.conv2d({{image}}, {{kernel}}, {{None|{{bias}}}}, {_STRIDED})"),
    (FLOAT, "conv2d", "F.conv2d({image}, {kernel}, padding={'same'|(0, 1)}, groups={groups})"),
    (FLOAT, "conv3d", f"F.conv3d({{volume}}, {{kernel}}, {{None|{{bias}}}}, {_STRIDED})"),
    (FLOAT, "conv_transpose1d", f"F.NAME({{sequence}}, {{transposed_kernel}}, {_STRIDED})"),
    (
        FLOAT,
        "conv_transpose2d",
        f"F.NAME({{image}}, {{transposed_kernel}}, output_padding={{0|0|1}}, {_STRIDED})",
    ),
)
_WINDOW = "{2|3}, stride={1|2|3}, padding={0|1}{|, ceil_mode=True}"
_POOLING = _family(
    "pooling",
    1,
    (FLOAT, "max_pool1d", f"F.NAME({{sequence}}, {_WINDOW}{{|, dilation=2}})"),
    (FLOAT, "max_pool2d", f"F.NAME({{image}}, {_WINDOW}{{|, dilation=2}})"),
    (FLOAT, "max_pool3d", f"F.NAME({{volume}}, {_WINDOW})"),
    (FLOAT, "avg_pool1d", f"F.NAME({{sequence}}, {_WINDOW}{{|, count_include_pad=False}})"),
    (
        FLOAT,
        "avg_pool2d",
        f"F.NAME({{image}}, {_WINDOW}{{|, count_include_pad=False|, divisor_override=2}})",
    ),
    (FLOAT, "adaptive_avg_pool1d adaptive_max_pool1d", "F.NAME({sequence}, {1|2|3})"),
    (FLOAT, "adaptive_avg_pool2d adaptive_max_pool2d", "F.NAME({image}, {1|2|(3, 2)})"),
    (
        FLOAT,
        "interpolate",
        "F.NAME({image}, {scale_factor={2|1.5|0.5}|size=(3, 5)}, mode={'nearest'|'nearest-exact'"
        "|'bilinear'|'bilinear', align_corners=True|'bicubic'})",
    ),
    (FLOAT, "unfold", "F.unfold({image}, 2, padding={0|1}, stride={1|2})"),
)
_NORMALISATIONS = _family(
    "normalisation",
    1,
    (FLOAT, "softmax log_softmax", "{x}.NAME({dim})"),
    (FLOAT, "normalize", "F.normalize({x}, {1|2}, {dim})"),
    (FLOAT, "glu", "F.glu({x}, {dim})"),
    (FLOAT, "layer_norm", "F.layer_norm({x}, [{width}]{|, {last}|, {last}, {last2}}{eps})"),
    (FLOAT, "rms_norm", "F.rms_norm({x}, [{width}]{|, {last}}, eps={1e-6|0.125})"),
    (FLOAT, "group_norm", "F.group_norm({sequence}, {groups}{|, {channels}, {channels2}}{eps})"),
    (FLOAT, "instance_norm", "F.NAME({sequence}, weight={channels}, bias={channels2}{eps})"),
    (FLOAT, "batch_norm", "F.NAME({{matrix}|{image}}, {channels}, {variance}, {channels2}{eps})"),
    (FLOAT, "batch_norm", "F.NAME({sequence}, None, None, {channels}, training=True{eps})"),
)
_JOINS = _family(
    "rearrangement",
    1,
    (ANY, "cat", "torch.cat([{{x}, {same}|{longer}, {x}|{x}, {longer}, {x}}], {dim})"),
    (ANY, "stack", "torch.stack([{x}, {same}], {dim})"),
    (ANY, "repeat tile", "{x}.NAME({repeats})"),
    (ANY, "repeat_interleave", "{x}.repeat_interleave({2|3}, {dim})"),
    (ANY, "flip", "{x}.flip({dims})"),
    (ANY, "roll", "{x}.roll({1|-1|2|9}{|, {dim}|, {dim}})"),
    (ANY, "rot90", "{x}.rot90({1|2|-1})"),
    (ANY, "tril triu", "{x}.NAME({|1|-1|2})"),
    (NUMBER, "diag_embed", "{x}.diag_embed({|1|-1})"),
    (NUMBER, "pad", "F.pad({x}, {(1, 2)|(0, 1, 2, 0)|(-1, 1)}{|, value={number}})"),
    (FLOAT, "pad", "F.pad({sequence}, {(1, 2)|(2, 0)}, {'reflect'|'replicate'|'circular'})"),
    (FLOAT, "pad", "F.pad({image}, (1, 0, 2, 1), {'reflect'|'replicate'|'circular'})"),
    (FLOAT, "pixel_shuffle pixel_unshuffle channel_shuffle", "F.NAME({image}, 2)"),
    (NUMBER, "slice_scatter", "{x}.slice_scatter({slab}, {dim}, 0, {count})"),
)
_INDEXING = _family(
    "indexing",
    1,
    (ANY, "gather", "{x}.gather({dim}, {indices})"),
    (ANY, "take_along_dim", "{x}.take_along_dim({indices}, {dim})"),
    (ANY, "index_select", "{x}.index_select({dim}, {index})"),
    (FLOAT, "embedding", "F.embedding({rows}, {matrix})"),
    (NUMBER, "scatter", "{x}.scatter({dim}, {places}, {{same}|{number}})"),
    (NUMBER, "scatter_add", "{x}.scatter_add({dim}, {indices}, {same})"),
    (
        NUMBER,
        "scatter_reduce",
        "{x}.NAME({dim}, {indices}, {same}, {'sum'|'amax'|'amin'|'mean'}{|, include_self=False})",
    ),
    (NUMBER, "index_add", "{x}.index_add({dim}, {index}, {slab}{|, alpha=2})"),
)
_SHAPES = _family(
    "view",
    0,
    (ANY, "unsqueeze", "{x}.unsqueeze({0|1|-1|-2})"),
    (ANY, "transpose movedim", "{x}.NAME({dim}, {dim2})"),
    (ANY, "reshape", "{x}.reshape({shape})"),
    (ANY, "flatten", "{x}.flatten({|1|0, -2})"),
    (ANY, "select", "{x}.select({dim}, {0|-1|{start}})"),
    (ANY, "split", "{x}.split({count}, {dim})[{0|-1}]"),
    (ANY, "unfold", "{x}.unfold({dim}, {count}, {1|2})"),
)

OPERATORS = (
    *_ELEMENTWISE,
    *_COMPARISONS,
    *_CASTS,
    *_REDUCTIONS,
    *_SCANS,
    *_PRODUCTS,
    *_CONVOLUTIONS,
    *_POOLING,
    *_NORMALISATIONS,
    *_JOINS,
    *_INDEXING,
    *_SHAPES,
)
