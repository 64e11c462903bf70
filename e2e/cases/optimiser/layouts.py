"""Chains of pads, packs and transposes, which an optimiser folds into one another."""

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._sizes import inputs, sized

matrix = inputs(lambda m, n: [(m, n)])


@function_case(matrix, params=sized((1, 17), (16, 7), (33, 130)))
def PadTransposePad(x: Tensor) -> Tensor:
    """Two pads of different values cannot be merged."""
    return F.pad(F.pad(x, (1, 2), value=5).T, (0, 3, 1, 0), value=-7)


@function_case(matrix, params=sized((7, 17), (16, 16), (33, 130)))
def PackIntoTiles(x: Tensor) -> Tensor:
    """Data tiling, written out: pad to whole tiles, and put each tile's values together."""
    padded = F.pad(x, (0, -x.shape[1] % 16, 0, -x.shape[0] % 8))
    return padded.view(len(padded) // 8, 8, -1, 16).transpose(1, 2) + 1


@function_case(inputs(lambda m, n: [(-(-m // 8), -(-n // 16), 8, 16)]), params=sized((17, 33)))
def UnpackFromTiles(tiles: Tensor) -> Tensor:
    """The way back, with the padding cut off."""
    return tiles.transpose(1, 2).flatten(2).flatten(0, 1)[:17, :33] * 2


@function_case(inputs(lambda *shape: [shape]), params=sized((7, 16, 17), (1, 33, 16)))
def PermuteReshapePermute(x: Tensor) -> Tensor:
    """A reshape between two transposes keeps them from cancelling."""
    return (x.permute(2, 0, 1).flatten(0, 1) + 1).T.reshape(x.shape).permute(1, 2, 0)


@function_case(inputs(lambda n: [(n, n)]), params=sized((16,), (17,), (130,)))
def AddOwnTranspose(x: Tensor) -> Tensor:
    """One value is read in two orders, so its producer cannot be computed in place."""
    y = x.sin()
    return y + 2 * y.T


@function_case(inputs(lambda m, k, n: [(m, k), (m, 7), (k + 7, n)]), params=sized((17, 16, 33)))
def ConcatenateThenMatmul(left: Tensor, right: Tensor, w: Tensor) -> Tensor:
    """The joint is inside a tile, and only a strided part of the product is kept."""
    return (torch.cat([left, right], 1) @ w)[1:, ::2]
