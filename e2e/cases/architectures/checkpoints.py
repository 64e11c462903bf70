"""Real checkpoints from the Hugging Face Hub. They run only if asked for (docs/models.md)."""

from functools import partial
from typing import Any

import torch

from e2e import TestUtils, register_test_case

from ._build import Cached, Outputs, generate, library

checkpoint = partial(register_test_case, timeout_seconds=1800, tier="full", tags=["checkpoint"])
TEXTS = ["The cat sat on the mat.", "Hi"]


def pretrained(auto_class: str, name: str) -> Any:
    try:
        return getattr(library(), auto_class).from_pretrained(name)
    except OSError as error:
        library("pytest").skip(f"cannot download {name}: {str(error).splitlines()[0]}")


def tokens(name: str, texts: list[str]) -> dict[str, Any]:
    batch = pretrained("AutoTokenizer", name)(texts, padding=len(texts) > 1, return_tensors="pt")
    keys = ("input_ids", "attention_mask") if len(texts) > 1 else ("input_ids",)
    return {key: batch[key] for key in keys}


GPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
T5 = "google-t5/t5-small"


@checkpoint(lambda: Cached(pretrained("AutoModelForCausalLM", GPT2)))
def Checkpoint_distilgpt2(module: Any, tu: TestUtils) -> None:
    """Trained activations have outliers that random weights lack, and the cache keeps them."""
    generate(module, tokens(GPT2, ["The cat sat"])["input_ids"])


@checkpoint(lambda: Outputs(pretrained("AutoModel", MINILM)))
def Checkpoint_minilm(module: Any, tu: TestUtils) -> None:
    """Most of the second text is padding."""
    module(**tokens(MINILM, TEXTS))


@checkpoint(lambda: Outputs(pretrained("AutoModelForSequenceClassification", SENTIMENT), "logits"))
def Checkpoint_distilbert(module: Any, tu: TestUtils) -> None:
    """Six layers come down to two numbers."""
    module(**tokens(SENTIMENT, ["A fine film, if a little long."]))


@checkpoint(lambda: Outputs(pretrained("AutoModelForSeq2SeqLM", T5), "logits"))
def Checkpoint_t5(module: Any, tu: TestUtils) -> None:
    """Its activations grow into the thousands, and its attention is not scaled."""
    start = torch.zeros(1, 1, dtype=torch.int64)
    module(**tokens(T5, ["translate English to German: Hi"]), decoder_input_ids=start)


@checkpoint(
    lambda: Outputs(pretrained("AutoModelForImageClassification", "microsoft/resnet-50"), "logits")
)
def Checkpoint_resnet50(module: Any, tu: TestUtils) -> None:
    """Trained BatchNorms have variances near zero."""
    module(pixel_values=torch.randn(1, 3, 64, 64))


@checkpoint(lambda: Outputs(pretrained("AutoModel", "facebook/dinov2-small")))
def Checkpoint_dinov2(module: Any, tu: TestUtils) -> None:
    """Its table of positions is resized to the image by bicubic interpolation."""
    module(pixel_values=torch.randn(1, 3, 56, 56))
