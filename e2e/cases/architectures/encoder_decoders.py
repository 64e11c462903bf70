"""Models whose decoder attends to an encoder's output."""

from typing import Any

from e2e import TestUtils, register_test_case

from ._build import SECONDS, TEXT, WORDS, giving, table

LIKE_BART = {
    "encoder_layers": 1,
    "decoder_layers": 1,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "num_hidden_layers": 1,
    "decoder_start_token_id": 1,
    "use_cache": False,
}
ENCODER_DECODERS = {
    "t5": {"d_kv": 8, "d_ff": 48, "num_hidden_layers": 1, "num_decoder_layers": 1},
    "bart": LIKE_BART,
    "marian": LIKE_BART,
    "pegasus": LIKE_BART,
}


@register_test_case(
    giving("logits", head="ForSeq2SeqLM"),
    SECONDS,
    params=table(ENCODER_DECODERS, **TEXT, use_cache=False),
    tier="full",
)
def EncoderDecoder(module: Any, tu: TestUtils) -> None:
    """Attention is full in the encoder, causal in the decoder, and across two lengths."""
    source, target = (tu.randint(2, length, low=3, high=WORDS) for length in (7, 4))
    module(input_ids=source, decoder_input_ids=target)
