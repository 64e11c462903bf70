"""The right step of some recorded faults. They are model-labelled, from the sources and IR."""

from typing import NamedTuple


class Label(NamedTuple):
    step: str
    """A regular expression. An empty one says that no step may be named."""
    ir: str = ""
    """One for the IR of that step. For a pass, the lit test shows that it stops alone."""
    tuned: bool = False
    """Whether the fault was tried while the diagnosis was written."""


def _of(kind: str, operator: str, tuned: bool = False) -> Label:
    return Label(f"{kind} of `aten.{operator}`", f"torch.aten.{operator} ", tuned)


LOWERING, DECOMPOSITION, FOLD = "the lowering", "the decomposition", "a fold"
DISPATCH, PASS = "the dispatch .*", "the pass .*"

TORCH_MLIR = {
    "buffers-frozen": Label("the importer", tuned=True),
    "clamp-nan": _of(LOWERING, "clamp", True),
    "clone-folded-away": _of(LOWERING, "slice_scatter", True),
    "constant-comparison-folded": _of(FOLD, "eq.Scalar", True),
    "isclose-non-finite": _of(LOWERING, "isclose", True),
    "negation-through-f32": _of(LOWERING, "neg", True),
    "reciprocal-asserts": _of(LOWERING, "reciprocal", True),
    "scatter-negative-dimension": Label(".*to-tmtensor`, on `aten.scatter.*", tuned=True),
    "tanh-gelu-constant": _of(LOWERING, "gelu", True),
    "uint8-with-number": Label(".*to-linalg`, on `aten.mul.Scalar`", tuned=True),
    "argmax-nan": _of(LOWERING, "max.dim"),
    "constant-floor-division": _of(FOLD, "div.Tensor_mode"),
    "det-overwrites-operand": _of(LOWERING, "linalg_det"),
    "elu-cancels": _of(DECOMPOSITION, "elu"),
    "fmod-by-infinity": _of(DECOMPOSITION, "fmod.Tensor"),
    "hardshrink-nan": _of(DECOMPOSITION, "hardshrink"),
    "maximum-nan": _of(LOWERING, "maximum"),
    "rms-norm-default-eps": _of(DECOMPOSITION, "rms_norm"),
    "rrelu-negative-slope": _of(DECOMPOSITION, "rrelu_with_noise_functional"),
    "sort-nan": _of(LOWERING, "sort"),
    "threshold-nan": _of(DECOMPOSITION, "threshold"),
}
IREE = {
    "atan2-of-infinity": Label(DISPATCH, "math.atan2", True),
    "attention-dynamic-width": Label(DISPATCH, "attention", True),
    "copy-before-write-dropped": Label("", tuned=True),
    "copy-between-arguments": Label("the pass `torch-iree-func-conversion`", tuned=True),
    "pow-through-log": Label(DISPATCH, "math.powf", True),
    "product-into-its-operand": Label(DISPATCH, "linalg.matmul", True),
    "reduction-along-two-axes": Label(DISPATCH, '"reduction"', True),
    "scatter-of-own-values-abort": Label(".*bubble-up-expand-shapes`", tuned=True),
    "scatter-reads-own-writes": Label(DISPATCH, "ext.scatter", True),
    "atan2-of-zeros": Label(DISPATCH, "math.atan2"),
    "attention-scale-f32": Label(DISPATCH, "attention"),
    "cartesian-prod-crash": Label(PASS),
    "convolution-crash": Label(PASS),
    "f16-subnormals-flushed": Label(DISPATCH, "f16"),
    "in-place-operator-crash": Label(PASS),
    "inverse-hyperbolic-overflow": Label(DISPATCH, "math.acosh"),
    "scan-in-place": Label(DISPATCH, "ext.scan"),
    "sine-range": Label(DISPATCH, "math.cos"),
    "sinh-cancels": Label(DISPATCH, "math.sinh"),
    "data-tiling-row-off": Label(DISPATCH, "set_encoding"),
    "linear-of-expanded-crash": Label(PASS),
}
