"""Going through large tensors a piece at a time, since comparing takes many copies in float64."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

PIECE = 2**20
"""In elements."""
_FEW = 2**12


def pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The same elements of tensors of one shape. Small ones come whole, and others flat."""
    if tensors[0].numel() <= PIECE:
        return iter([tensors])
    return zip(*(tensor.reshape(-1).split(PIECE) for tensor in tensors), strict=True)


def piecewise(test: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """`test(*tensors)`, for one that gives a mask and goes by each element alone."""
    masks = [test(*piece) for piece in pieces(*tensors)]
    return masks[0] if len(masks) == 1 else torch.cat(masks).view(tensors[0].shape)


def sample(tensor: Tensor, size: int = PIECE) -> Tensor:
    """Flat, and evenly thinned to about that size. The step is odd, as few rows' lengths are."""
    return tensor.reshape(-1)[:: (tensor.numel() // size) | 1]


def sample_size(tensor: Tensor) -> int:
    """Enough for a typical value: few elements, unless most of those are 0."""
    return _FEW if 16 * sample(tensor, _FEW).count_nonzero() >= _FEW else PIECE
