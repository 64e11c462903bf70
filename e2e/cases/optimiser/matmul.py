"""Matrix products with neighbours to fuse, in sizes that do not fill their tiles."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._sizes import inputs, signed, sized, small_integers


@function_case(
    inputs(lambda m, k, n: [(m, k), (k, n), (n,)]),
    params=sized((1, 17, 33), (7, 1, 16), (16, 16, 16), (17, 33, 1), (33, 130, 7), (130, 7, 17)),
)
def MatmulBiasRelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    """The padding of a tile must not reach the result, though the bias makes it non-zero."""
    return (x @ w + bias).relu()


@function_case(
    inputs(lambda m, k, n: [(k, m), (n, k)]), params=sized((7, 17, 33), (33, 16, 1), (17, 130, 16))
)
def MatmulTransposed(x: Tensor, w: Tensor) -> Tensor:
    """Transposes of both operands and of the result are folded into the product."""
    return (x.T @ w.T).T * 2


@function_case(inputs(lambda m, k, n: [(m, k), (k, n)]), params=sized((7, 17, 16), (17, 33, 33)))
def MatmulOfExponentials(x: Tensor, w: Tensor) -> Tensor:
    """Padding that is added before the producers becomes ones, and is summed."""
    return x.exp() @ w.cos()


@function_case(
    inputs(lambda m, k, n: [(m, k), (k, n), (n, k)]), params=sized((1, 16, 33), (17, 7, 130))
)
def MatmulChain(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """The layout of one product is carried through the activation into the next."""
    return x + F.gelu(x @ up) @ down


@function_case(inputs(lambda m, k, n: [(m, k), (k, n)]), params=sized((7, 16, 17), (33, 7, 130)))
def MatmulThenMaximum(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    """Every value is negative, so a zero of padding would win."""
    product = x.abs() @ -w.abs()
    return product.amax(1), product.amax(0)


@function_case(
    inputs(lambda b, m, k, n: [(b, m, k), (b, k, n)]),
    params=sized((1, 7, 17, 16), (2, 1, 33, 7), (7, 17, 16, 33)),
)
def BatchMatmulScaled(x: Tensor, w: Tensor) -> Tensor:
    """Each batch is packed by itself, and a batch or a row of one may be folded away."""
    return torch.bmm(x * 0.5, w).tanh()


@function_case(inputs(lambda m, k: [(m, k), (k,), (m,)]), params=sized((17, 130), (130, 7)))
def MatrixVector(a: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """One matrix is read along each of its axes."""
    return a @ x, y @ a


@function_case(inputs(lambda m, k: [(m, k)]), params=sized((7, 33), (17, 17)))
def Gram(x: Tensor) -> Tensor:
    """One value is both operands, and needs a layout as each."""
    return x @ x.T


@function_case(
    lambda tu, size: (
        tu.randint(*size[:2], low=-128, high=128, dtype=torch.int8),
        tu.randint(*size[1:], low=-128, high=128, dtype=torch.int8),
    ),
    params=sized((1, 33, 16), (17, 16, 7), (33, 130, 17)),
)
def MatmulInt8(x: Tensor, w: Tensor) -> Tensor:
    """The widening is fused into the product, and must keep the sign."""
    return x.int() @ w.int()


@function_case(
    lambda tu, size: (
        tu.randint(*size[:2], high=256, dtype=torch.uint8),
        tu.randint(*size[1:], low=-128, high=128, dtype=torch.int8),
    ),
    params=sized((17, 33, 16)),
)
def MatmulUnsignedBySigned(x: Tensor, w: Tensor) -> Tensor:
    """One operand is widened with zeros and the other with its sign."""
    return x.int() @ w.int()


@function_case(
    lambda tu, size: (
        signed(tu, *size[:2]),
        tu.randint(size[2], size[1], low=-128, high=128, dtype=torch.int8),
        tu.rand(size[2], 1, high=0.02),
    ),
    params=sized((1, 130, 17), (7, 33, 16)),
)
def MatmulInt8Weights(x: Tensor, w: Tensor, scale: Tensor) -> Tensor:
    """Weights are scaled row by row inside the product, as in a quantised language model."""
    return F.linear(x, w.float() * scale)


@function_case(
    lambda tu, size: (
        small_integers(tu, *size[:2], dtype=torch.float16),
        small_integers(tu, *size[1:], dtype=torch.float16),
    ),
    params=sized((1, 17, 33), (16, 16, 16), (33, 130, 7)),
)
def MatmulF16(x: Tensor, w: Tensor) -> Tensor:
    """Half floats have tiles of their own."""
    return (x @ w).relu()


@function_case(
    lambda tu, size: (signed(tu, *size[:2]).half(), signed(tu, *size[1:]).half()),
    params=sized((17, 33, 7)),
)
def MatmulF16IntoF32(x: Tensor, w: Tensor) -> Tensor:
    """Fusing the casts must not make the sums narrower."""
    return x.float() @ w.float()
