"""Products, convolutions and pooling, with options that differ between dimensions."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from e2e import function_case

from ._values import FRACTION, calls, without_nan

aten = torch.ops.aten


@function_case(*calls((2, 4, 4), (2, 4, 4)))
def DenseProduct_basic(x: Tensor, y: Tensor) -> dict[str, Any]:
    """The matrices are square, so that swapped operands still fit."""
    return {
        "mm": x[0] @ y[0],
        "bmm": x @ y,
        "addbmm": torch.addbmm(y[0], x, y / 9, beta=0.5, alpha=FRACTION),
        "addmm": torch.addmm(y[1], x[0], y[0], beta=FRACTION, alpha=0.5),
        "baddbmm": torch.baddbmm(y, x, y, beta=2.0, alpha=0.25),
        "bilinear": F.bilinear(x[0], y[0] / 9, y / 9),
    }


@function_case(*calls((2, 4, 7, 8), (4, 2, 2, 3), (4,)))
def DenseConvolution_basic(x: Tensor, weight: Tensor, bias: Tensor) -> dict[str, Any]:
    """Forward, transposed and backward."""
    options = [2, 1], [1, 2], [1, 2]
    y = F.conv2d(x, weight, bias, *options, groups=2)
    finite = x.nan_to_num(1, 1, 1)
    plain = F.conv2d(finite[:, :2], weight, None, *options)

    def backward(*wanted: bool) -> Any:
        arguments = plain, x[:, :2], weight, [4], *options, False, [0, 0], 1, list(wanted)
        return [each for each in aten.convolution_backward(*arguments) if each is not None]

    return {
        "conv2d": y,
        "conv_transpose2d": F.conv_transpose2d(x, weight, bias[:2], [2, 3], [1, 0], [1, 2]),
        "backward": backward(True, True, True),
        "backward to the input": backward(True, False, False),
        "grouped backward": aten.convolution_backward(
            F.conv2d(finite, weight, bias, *options, groups=2),
            x,
            weight,
            [4],
            *options,
            False,
            [0, 0],
            2,
            [True, True, True],
        ),
    }


@function_case(*calls((1, 2, 7, 10)))
def DensePooling_2d(x: Tensor) -> dict[str, Any]:
    """The last window of `ceil_mode` is cut short."""
    window = [3, 2], [2, 3], [1, 0]
    largest, places = F.max_pool2d(without_nan(x), *window, [1, 2], True, return_indices=True)
    return {
        "max": (largest, places),
        "floor max": F.max_pool2d(without_nan(x), *window),
        "max backward": aten.max_pool2d_with_indices_backward(
            largest, x, *window, [1, 2], True, places
        ),
        "max backward of any gradient": aten.max_pool2d_with_indices_backward(
            x[..., : places.shape[2], : places.shape[3]], x, *window, [1, 2], True, places
        ),
        "average": F.avg_pool2d(x, *window),
        "ceil average": F.avg_pool2d(x, [2, 3], [2, 3], [0, 1], True, False),
        "divided": F.avg_pool2d(x, *window, divisor_override=-5),
        "nearest": F.interpolate(x, (9, 4)),
        "scaled nearest": F.interpolate(x, scale_factor=(1.2875, 2.0)),
    }


@function_case(*calls((1, 2, 5, 7, 6)))
def DensePooling_3d(x: Tensor) -> dict[str, Any]:
    """No option reads the same backwards."""
    window = [2, 3, 3], [2, 1, 3], [1, 1, 0]
    return {
        "max": F.max_pool3d(without_nan(x), *window, [1, 2, 2], return_indices=True),
        "ceil max": F.max_pool3d(x, [2, 2, 3], ceil_mode=True),
        "average": F.avg_pool3d(x, *window),
        "ceil average": F.avg_pool3d(x, [2, 2, 3], [2, 2, 2], [0, 1, 1], True, False),
        "divided": F.avg_pool3d(x, *window, divisor_override=-5),
        "adaptive average": F.adaptive_avg_pool3d(x, (2, 3, 4)),
        "adaptive max": F.adaptive_max_pool3d(without_nan(x), (2, 3, 4), return_indices=True),
    }


@function_case(lambda tu: tu.rand(5, 24))
def DenseFourier_basic(x: Tensor) -> dict[str, Any]:
    """Complex results are compared as pairs of floats."""
    window = torch.arange(1.0, 9.0)
    results = {
        "rfft": torch.fft.rfft(x),
        "rfft down": torch.fft.rfft(x, dim=-2),
        "stft": x.stft(8, 3, window=window, center=False, return_complex=True),
        "short window": x.stft(8, 3, 4, window[:4], center=False, return_complex=True),
    }
    return {name: torch.view_as_real(value) for name, value in results.items()}


@function_case(*calls((5, 24)))
def DenseFourier_real(x: Tensor) -> dict[str, Any]:
    """The sum of a signal, into which a value that is not finite must spread."""
    short = x.nan_to_num(torch.nan, 1, 1).stft(
        8, 3, window=torch.full([8], 0.25), center=False, return_complex=True
    )
    return {
        "rfft": torch.view_as_real(torch.fft.rfft(x))[:, 0, 0],
        "stft": torch.view_as_real(short)[:, 0, :, 0],
    }
