"""Text encoders."""

from typing import Any

import torch

from e2e import TestUtils, register_test_case

from ._build import SECONDS, TEXT, WORDS, Rows, giving, padded, table

ENCODERS: Rows = {
    "bert": {},
    "roberta": {},
    "distilbert": {"hidden_dim": 48},
    "albert": {"embedding_size": 16},
    "electra": {"embedding_size": 16},
    "deberta-v2": {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "mpnet": {},
    "roformer": {"embedding_size": 32},
    "modernbert": {"local_attention": 4, "cls_token_id": 1, "sep_token_id": 2},
    "convbert": {"embedding_size": 32, "conv_kernel_size": 3},
}


encoder = giving()


@register_test_case(encoder, SECONDS, params=table(ENCODERS, **TEXT), tier="full")
def Encoder(module: Any, tu: TestUtils) -> None:
    """Each has its own way of telling positions apart."""
    module(input_ids=tu.randint(2, 7, low=3, high=WORDS))


@register_test_case(encoder, SECONDS, params=table({"bert": {}}, **TEXT), tier="full")
def EncoderPadded(module: Any, tu: TestUtils) -> None:
    """The mask must keep the padding out of every head."""
    module(**padded())


@register_test_case(
    lambda kind, settings: encoder(kind, settings).to(torch.bfloat16),
    SECONDS,
    params=table({"bert": {}, "roberta": {"vocab_size": 140_000}}, **TEXT),
    tier="full",
)
def EncoderBf16(module: Any, tu: TestUtils) -> None:
    """Softmax and LayerNorm must add up in f32. With its many words, one has external weights."""
    module(input_ids=tu.randint(2, 7, low=3, high=WORDS))


@register_test_case(
    encoder,
    SECONDS,
    params=table({"bert": {}, "distilbert": {"hidden_dim": 48}}, **TEXT),
    dynamic=[1],
    tier="full",
)
def EncoderDynamic(module: Any, tu: TestUtils) -> None:
    """One compilation serves texts of three lengths."""
    for length in (7, 17, 4):
        module(input_ids=tu.randint(2, length, low=3, high=WORDS))
