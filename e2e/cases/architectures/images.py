"""Image encoders and detectors."""

from typing import Any

import torch

from e2e import TestUtils, register_test_case

from ._build import SECONDS, SMALL, Rows, giving, table

PATCHES = {**SMALL, "image_size": 32, "patch_size": 8}
RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]}
BACKBONES: Rows = {
    "vit": PATCHES,
    "dinov2": {**PATCHES, "image_size": 48},  # Its positions are interpolated.
    "clip_vision_model": PATCHES,
    "swin": {
        **{"image_size": 32, "patch_size": 4, "embed_dim": 16, "window_size": 4},
        **{"depths": [2, 1], "num_heads": [2, 4]},
    },
    "resnet": RESNET,
    "regnet": {**RESNET, "groups_width": 8},
    "convnext": {"num_stages": 2, "hidden_sizes": [16, 32], "depths": [1, 1]},
    "poolformer": {
        **{"num_encoder_blocks": 2, "hidden_sizes": [16, 32], "depths": [1, 1]},
        **{"patch_sizes": [7, 3], "strides": [4, 2], "padding": [2, 1]},
    },
    "segformer": {
        **{"num_encoder_blocks": 2, "hidden_sizes": [16, 32], "depths": [1, 1]},
        **{"patch_sizes": [7, 3], "strides": [4, 2], "sr_ratios": [2, 1]},
        **{"num_attention_heads": [1, 2], "mlp_ratios": [2, 2]},
    },
}
DETECTORS = {
    "yolos": {**PATCHES, "image_size": [32, 32], "num_detection_tokens": 4},
    "detr": {
        "backbone_config": {"model_type": "resnet", **RESNET, "out_features": ["stage2"]},
        **{"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 4},
        **{"encoder_ffn_dim": 48, "decoder_ffn_dim": 48},
    },
}
backbone = giving()


@register_test_case(
    backbone,
    SECONDS,
    params=table(BACKBONES),
    tier="full",
)
def Vision(module: Any, tu: TestUtils) -> None:
    """Patches, windows and strides move values between layouts."""
    module(pixel_values=torch.randn(2, 3, 32, 32))


@register_test_case(
    lambda kind, settings: backbone(kind, settings).to(torch.bfloat16),
    SECONDS,
    params=table({"vit": PATCHES}),
    tier="full",
)
def VisionBf16(module: Any, tu: TestUtils) -> None:
    """A convolution in bf16 feeds attention."""
    module(pixel_values=torch.randn(2, 3, 32, 32).bfloat16())


@register_test_case(
    giving("logits", "pred_boxes", head="ForObjectDetection"),
    SECONDS,
    params=table(DETECTORS),
    tier="full",
)
def Detection(module: Any, tu: TestUtils) -> None:
    """Learned queries read the image, whose positions are computed or resized in the model."""
    module(pixel_values=torch.randn(1, 3, 32, 48))
