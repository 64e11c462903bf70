"""BatchNorm in eval and in training, with each of its options."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, function_case, register_test_case

from .._inputs import randomised


@register_test_case(lambda: nn.BatchNorm2d(100).eval(), tier="smoke", tags=["founding"])
def BatchNorm2dEval_basic(module: Any, tu: TestUtils) -> None:
    """It must export, be saved and compile. Zeros hide most faults, so the next has others."""
    module(torch.zeros(20, 100, 35, 45))


@register_test_case(lambda: randomised(nn.BatchNorm2d(100)).eval(), tier="smoke", tags=["founding"])
def BatchNorm2dEval_random(module: Any, tu: TestUtils) -> None:
    """Each of weight, bias, mean and variance must reach its own channel."""
    module(torch.randn(20, 100, 35, 45))


@register_test_case(lambda: randomised(nn.BatchNorm2d(3)), tier="smoke")
def BatchNorm2dTrain_basic(module: Any, tu: TestUtils) -> None:
    """The output uses the biased batch variance, and the running variance the unbiased one."""
    for _ in range(3):
        module(tu.rand(2, 3, 4, 5, low=-1, high=3))


def batch_norm(shape: tuple[int, ...], training: bool, options: dict[str, Any]) -> nn.Module:
    layer = {2: nn.BatchNorm1d, 3: nn.BatchNorm1d, 4: nn.BatchNorm2d, 5: nn.BatchNorm3d}[len(shape)]
    return randomised(layer(shape[1], **options)).train(training)


def variants(training: bool, **rows: tuple[tuple[int, ...], dict[str, Any]]) -> dict[str, Any]:
    return {
        name: {"shape": shape, "training": training, "options": options}
        for name, (shape, options) in rows.items()
    }


IMAGES = (2, 3, 4, 5)
SHARED: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    "features": ((6, 3), {}),
    "sequences": ((2, 3, 7), {}),
    "volumes": ((2, 3, 2, 3, 4), {}),
    "noAffine": (IMAGES, {"affine": False}),
    "untracked": (IMAGES, {"track_running_stats": False}),
    "bare": ((6, 3), {"affine": False, "track_running_stats": False}),
    "oneChannel": ((3, 1, 4, 4), {}),
    "oneImage": ((1, 3, 4, 5), {}),
    "largeEps": (IMAGES, {"eps": 0.5}),
    "f64": (IMAGES, {"dtype": torch.float64}),
}


@register_test_case(
    batch_norm, params=variants(False, **SHARED, f16=(IMAGES, {"dtype": torch.float16}))
)
def BatchNormEval(
    module: Any, tu: TestUtils, shape: tuple[int, ...], options: dict[str, Any]
) -> None:
    """The running statistics, where there are any, are used and left alone."""
    for _ in range(2):
        module(tu.rand(*shape, low=-1, high=3).to(options.get("dtype", torch.float32)))


@register_test_case(
    batch_norm,
    params=variants(
        True,
        **SHARED,
        twoValues=((2, 3), {}),
        momentumZero=(IMAGES, {"momentum": 0.0}),
        momentumOne=(IMAGES, {"momentum": 1.0}),
        momentumTiny=(IMAGES, {"momentum": 1e-4}),
        momentumNone=(IMAGES, {"momentum": None}),
    ),
)
def BatchNormTrain(
    module: Any, tu: TestUtils, shape: tuple[int, ...], options: dict[str, Any]
) -> None:
    """The batch's statistics are used, and the running ones move toward them."""
    for _ in range(3):
        module(tu.rand(*shape, low=-1, high=3).to(options.get("dtype", torch.float32)))


def nearly_constant() -> nn.Module:
    layer = nn.BatchNorm1d(3)
    layer.running_var = torch.tensor([0.0, 1e-7, 1e-5])
    return layer.eval()


@register_test_case(nearly_constant, tier="smoke")
def BatchNormTinyVariance_eval(module: Any, tu: TestUtils) -> None:
    """With a variance this small, eps decides the result."""
    module(tu.rand(4, 3))


@register_test_case(lambda: randomised(nn.BatchNorm1d(3)))
def BatchNormTinyVariance_train(module: Any, tu: TestUtils) -> None:
    """The batch's variance is below eps, which belongs in the output and not in the state."""
    for _ in range(2):
        module(tu.rand(8, 3, low=-1e-3, high=1e-3))


@register_test_case(lambda: nn.BatchNorm1d(3, momentum=1.0))
def BatchNormLargeMean_basic(module: Any, tu: TestUtils) -> None:
    """The mean of the squares less the square of the mean would lose the variance."""
    module(tu.randint(8, 3, low=-8, high=8) / 4 + 1000)


@register_test_case(lambda: randomised(nn.BatchNorm2d(3)))
def BatchNormTrainThenEval_basic(module: Any, tu: TestUtils) -> None:
    """The eval entry must read the statistics that the training entry has left."""
    for training in (False, True, True, False):
        module.train(training)(tu.rand(*IMAGES, high=4))


@register_test_case(
    lambda training: randomised(nn.BatchNorm2d(3)).train(training),
    params={"eval": {"training": False}, "train": {"training": True}},
    dynamic=[0, 2, 3],
)
def BatchNormDynamic(module: Any, tu: TestUtils) -> None:
    """The number of values in a channel, and so the bias correction, changes with each call."""
    for shape in (IMAGES, (5, 3, 2, 2), (3, 3, 6, 3)):
        module(tu.rand(*shape, high=4))


@function_case(lambda tu: (tu.rand(5, 3, high=4), tu.rand(3), tu.rand(3, low=0.5)))
def BatchNormFunctional_basic(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """The running statistics are arguments, which the operator writes without saying so."""
    return F.batch_norm(x, mean, variance, training=True, momentum=0.3)
