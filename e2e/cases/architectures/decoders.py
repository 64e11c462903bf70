"""Language models that fill a static cache with a prompt, and then decode from it."""

from typing import Any

import torch
from torch import Tensor

from e2e import TestUtils, annotate_args, register_test_case

from ._build import SECONDS, TEXT, WORDS, Cached, Outputs, Rows, build, generate, giving, table

GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
EXPERTS = {**GROUPED, "num_experts_per_tok": 2, "experts_implementation": "batched_mm"}
DECODERS: Rows = {
    "gpt2": {},
    "llama": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "mistral": {**GROUPED, "sliding_window": None},
    "gemma": GROUPED,
    "phi": {},
    "gpt_neox": {},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "olmo2": {},
    "mixtral": {**EXPERTS, "num_local_experts": 4},
    "qwen3_moe": {**EXPERTS, "num_experts": 4, "moe_intermediate_size": 16},
}
STATE_SPACE = {
    "mamba": {"state_size": 4, "num_hidden_layers": 1},
    "mamba2": {"state_size": 4, "num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 4},
}


def decoder(kind: str, settings: Any, dtype: torch.dtype = torch.float32) -> Cached:
    return Cached(build(kind, settings, "ForCausalLM").to(dtype))


@register_test_case(decoder, SECONDS, params=table(DECODERS, **TEXT), tier="full")
def Decoder(module: Any, tu: TestUtils) -> None:
    """Two entries, for the prompt and for one token, write to the same cache."""
    generate(module, tu.randint(1, 5, low=3, high=WORDS))


@register_test_case(
    lambda kind, settings: decoder(kind, settings, torch.bfloat16),
    SECONDS,
    params=table({"llama": GROUPED}, **TEXT),
    tier="full",
)
def DecoderBf16(module: Any, tu: TestUtils) -> None:
    """The cache is bf16, while rotations and norms are computed in f32."""
    generate(module, tu.randint(1, 5, low=3, high=WORDS))


def in_blocks(kind: str, settings: Any) -> Outputs:
    text = [2, 4 * torch.export.Dim("blocks", min=2, max=64)], torch.int64, True

    class InBlocks(Outputs):
        @annotate_args([None, text])
        def logits(self, input_ids: Tensor) -> Any:
            return self(input_ids=input_ids)

    return InBlocks(build(kind, settings, "ForCausalLM"), "logits")


@register_test_case(
    in_blocks, SECONDS, params=table({"llama": GROUPED}, **TEXT, use_cache=False), tier="full"
)
def DecoderDynamic(module: Any, tu: TestUtils) -> None:
    """The length is any multiple of four, as servers pad it."""
    for length in (8, 20, 12):
        module.logits(tu.randint(2, length, low=3, high=WORDS))


@register_test_case(
    giving("logits", head="ForCausalLM"),
    SECONDS,
    params=table(STATE_SPACE, **TEXT, use_cache=False),
    tier="full",
)
def StateSpace(module: Any, tu: TestUtils) -> None:
    """A scan over the text takes the place of attention."""
    module(input_ids=tu.randint(1, 6, low=3, high=WORDS))
