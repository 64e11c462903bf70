"""Models quantised to int8 by PT2E, which puts quantise and dequantise around each layer."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._build import SECONDS, Outputs, build, library, table
from .images import BACKBONES

_PT2E = "torchao.quantization.pt2e"


def image() -> Tensor:
    return torch.randn(1, 3, 32, 32)


class Quantised(nn.Module):
    """PT2E's own module refuses `train` and `eval`, and is not meant to be used bare."""

    def __init__(self, kind: str, settings: Any) -> None:
        super().__init__()
        flow = library(f"{_PT2E}.quantize_pt2e")
        x86 = library(f"{_PT2E}.quantizer.x86_inductor_quantizer")
        quantizer = x86.X86InductorQuantizer()
        quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
        with torch.no_grad():  # Or the layers would be inside a subgraph, out of its reach.
            exported = torch.export.export(
                Outputs(build(kind, settings)), (), {"pixel_values": image()}
            )
        observed = flow.prepare_pt2e(exported.module(check_guards=False), quantizer)
        for _ in range(4):
            observed(pixel_values=image())
        self.model = flow.convert_pt2e(observed)
        assert "quantize_per_tensor" in self.model.code

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Any:
        return self.model(pixel_values=pixels)


@register_test_case(
    Quantised,
    SECONDS,
    params=table({kind: BACKBONES[kind] for kind in ("resnet", "regnet", "convnext")}),
    tier="full",
    tags=["torchao", "transformers"],
)
def Int8(module: Any, tu: TestUtils) -> None:
    """Weights are int8 with a scale for each channel, and activations uint8 with a zero point."""
    module(image())
