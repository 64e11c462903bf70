"""Dropout: on masks that both sides share, and on the compiler's own random numbers."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, register_test_case, training_case

from ._models import SGD, regress, squared_error

P, SIZE = 0.25, 10_000


@training_case(
    lambda: nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 3)),
    loss=squared_error,
    optimizer=SGD,
)
def TrainDropout_basic(step: Any, tu: TestUtils) -> None:
    """The backward pass uses the forward pass's mask."""
    regress(step, tu)


@register_test_case(lambda: nn.Dropout(P), params={"basic": {}})
@register_test_case(
    lambda: nn.Dropout(P), params={"unhelped": {}}, without=["dropout-masks"], tags=["twin"]
)
def SharedDropout(module: Any, tu: TestUtils) -> None:
    """Unless both sides are given one mask, they drop different values. In eval neither does."""
    module(tu.rand(100))
    module.eval()(tu.rand(100))


def keep_rate(results: list[Tensor]) -> None:
    for result in results:
        rate = (result != 0).float().mean()
        # Five standard deviations of the mean of 10,000 draws.
        assert abs(rate - (1 - P)) < 0.022, f"kept {rate:.3f} of the values, not {1 - P}"


def scaling(results: list[Tensor]) -> None:
    for result in results:
        kept = result[result != 0]
        assert kept.numel(), "kept no value"
        assert torch.allclose(kept, torch.tensor(1 / (1 - P))), f"scaled 1 to {kept[0]:.4f}"


def new_masks(results: list[Tensor]) -> None:
    for first, second in itertools.combinations(results, 2):
        agreement = ((first != 0) == (second != 0)).float().mean()
        independent = P**2 + (1 - P) ** 2
        assert abs(agreement - independent) < 0.025, f"two masks agree on {agreement:.3f} of values"


OWN: dict[str, Any] = {"without": ["dropout-masks"]}


@register_test_case(lambda: nn.Dropout(P), params={"keepRate": {}}, check=keep_rate, **OWN)
@register_test_case(lambda: nn.Dropout(P), params={"scaling": {}}, check=scaling, **OWN)
@register_test_case(
    lambda: nn.Dropout(P), params={"newMasks": {}}, check=new_masks, tier="smoke", **OWN
)
def OwnDropout(module: Any, tu: TestUtils) -> None:
    """The values cannot be eager's, but they must be distributed as eager's are."""
    for _ in range(3):
        module(torch.ones(SIZE))


class TwoDropouts(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        return [F.dropout(x, P), F.dropout(x, P)]


@register_test_case(TwoDropouts, check=lambda results: new_masks(results[0]), **OWN)
def OwnDropout_twoInOneCall(module: Any, tu: TestUtils) -> None:
    """The two operators look like a common subexpression."""
    module(torch.ones(SIZE))
