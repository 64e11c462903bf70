"""Dynamic sizes, called with whole tiles, with remainders, and with less than a tile."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._sizes import Shape, signed


def lengths(shapes: Callable[[int], list[Shape]]) -> list[Callable[..., tuple[Tensor, ...]]]:
    """A call for each length, given the shapes of the arguments for one."""
    return [
        lambda tu, n=n: tuple(signed(tu, *shape) for shape in shapes(n))
        for n in (17, 7, 16, 33, 130)
    ]


@function_case(*lengths(lambda n: [(n, 17), (17, 33)]), dynamic=[0])
def RemainderRows_matmul(x: Tensor, w: Tensor) -> Tensor:
    """How much of the last tile is padding is known only at run time."""
    return (x @ w + 1).relu()


@function_case(*lengths(lambda n: [(n, 7), (n, 17)]), dynamic=[0])
def RemainderSummed_matmul(x: Tensor, y: Tensor) -> Tensor:
    """The dynamic axis is the one that is summed, as in a weight's gradient."""
    return x.exp().T @ y


@function_case(*lengths(lambda n: [(n, 7)]), dynamic=[0])
def RemainderSummed_softmax(x: Tensor) -> Tensor:
    """Masked lanes count neither in the maximum nor in the sum."""
    return (x - 3).softmax(0)


@function_case(*lengths(lambda n: [(n, 7)]), dynamic=[0])
def RemainderRows_outerSum(x: Tensor) -> Tensor:
    """A reduction is used along two dynamic axes."""
    sums = x.sum(1)
    return sums[:, None] + sums


@function_case(*lengths(lambda n: [(n, 17)]), dynamic=[0])
def RemainderRows_padTranspose(x: Tensor) -> Tensor:
    """The padding starts at another lane in each call."""
    return F.pad(x, (0, 0, 1, 2), value=3).T * 2


@function_case(*lengths(lambda n: [(n, 33)]), dynamic=[0])
def RemainderRows_layerNorm(x: Tensor) -> Tensor:
    """Both the rows and their length leave a remainder."""
    return F.layer_norm(x, (33,))


@function_case(
    lambda tu: tu.rand(8, 3),
    lambda tu: tu.rand(12, 3),
    dynamic=[0],
    params={"basic": {"reduce": Tensor.sum}, "maximum": {"reduce": Tensor.amax}},
)
def DynamicGroups(x: Tensor, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Nothing declares that the dynamic size is a multiple of the group's."""
    return reduce(x.reshape(-1, 4, 3), 1)
