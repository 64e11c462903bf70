"""Speech models, on samples and on spectrograms."""

from typing import Any

import torch

from e2e import TestUtils, register_test_case

from ._build import SECONDS, TEXT, WORDS, giving, table

WAVES = {
    **{"conv_dim": [8, 8], "conv_kernel": [10, 3], "conv_stride": [5, 2]},
    **{"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2},
}
WHISPER = {
    **{"encoder_layers": 1, "decoder_layers": 1, "decoder_attention_heads": 4},
    **{"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "num_mel_bins": 8},
    **{"max_source_positions": 10, "decoder_start_token_id": 1, "use_cache": False},
}


@register_test_case(
    giving("logits", head="ForCTC"),
    SECONDS,
    params=table({"wav2vec2": WAVES, "wavlm": WAVES}, **TEXT),
    tier="full",
)
def Speech(module: Any, tu: TestUtils) -> None:
    """Strided and grouped convolutions along time, one of them with weight normalisation."""
    module(input_values=torch.randn(1, 160))


@register_test_case(
    giving("logits", head="ForSpeechSeq2Seq"),
    SECONDS,
    params=table({"whisper": WHISPER}, **TEXT),
    tier="full",
)
def Transcribe(module: Any, tu: TestUtils) -> None:
    """A text decoder attends to convolutions of a spectrogram."""
    module(input_features=torch.randn(1, 8, 20), decoder_input_ids=tu.randint(1, 4, high=WORDS))
