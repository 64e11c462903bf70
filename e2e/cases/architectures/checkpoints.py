"""Real checkpoints from the Hugging Face Hub. They run only if asked for (docs/models.md).

Texts are given as tokens. A downloaded model loads while the Hub turns requests away, but a
tokenizer waits for minutes and then fails.
"""

from functools import partial
from typing import Any

import torch

from e2e import TestUtils, register_test_case

from ._build import Cached, Outputs, generate, library

checkpoint = partial(register_test_case, timeout_seconds=1800, tier="full", tags=["checkpoint"])


def pretrained(auto_class: str, name: str) -> Any:
    try:
        return getattr(library(), auto_class).from_pretrained(name)
    except OSError as error:
        library("pytest").skip(f"cannot download {name}: {str(error).splitlines()[0]}")


GPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
T5 = "google-t5/t5-small"


@checkpoint(lambda: Cached(pretrained("AutoModelForCausalLM", GPT2)))
def Checkpoint_distilgpt2(module: Any, tu: TestUtils) -> None:
    """Trained activations have outliers that random weights lack, and the cache keeps them."""
    generate(module, torch.tensor([[464, 3797, 3332]]))  # The cat sat


@checkpoint(lambda: Outputs(pretrained("AutoModel", MINILM)))
def Checkpoint_minilm(module: Any, tu: TestUtils) -> None:
    """Most of the second text is padding."""
    cat = [101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102]  # The cat sat on the mat.
    tokens = torch.tensor([cat, [101, 7632, 102, 0, 0, 0, 0, 0, 0]])  # Hi
    module(input_ids=tokens, attention_mask=(tokens != 0).long())


@checkpoint(lambda: Outputs(pretrained("AutoModelForSequenceClassification", SENTIMENT), "logits"))
def Checkpoint_distilbert(module: Any, tu: TestUtils) -> None:
    """Six layers come down to two numbers."""
    # A fine film, if a little long.
    review = [101, 1037, 2986, 2143, 1010, 2065, 1037, 2210, 2146, 1012, 102]
    module(input_ids=torch.tensor([review]))


@checkpoint(lambda: Outputs(pretrained("AutoModelForSeq2SeqLM", T5), "logits"))
def Checkpoint_t5(module: Any, tu: TestUtils) -> None:
    """Its activations grow into the thousands, and its attention is not scaled."""
    task = torch.tensor([[13959, 1566, 12, 2968, 10, 2018, 1]])  # translate English to German: Hi
    module(input_ids=task, decoder_input_ids=torch.zeros(1, 1, dtype=torch.int64))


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
