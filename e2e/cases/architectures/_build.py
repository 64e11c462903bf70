"""Building an architecture small, from its configuration, with no download."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._inputs import randomised

SECONDS = 600
WORDS, WIDTH = 64, 32
SMALL = {
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
TEXT = {**SMALL, "vocab_size": WORDS, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


Rows = Mapping[str, Mapping[str, Any]]
"""For each model type, its settings."""


def library(name: str = "transformers") -> Any:
    """Imported only when a case runs, since that takes seconds."""
    import pytest

    reason = f"{name} is missing: pip install 'torch-e2e[models]'"
    return pytest.importorskip(name, reason=reason, exc_type=ModuleNotFoundError)


def build(kind: str, settings: Mapping[str, Any], head: str = "") -> Any:
    """`kind` is a `model_type`, and `head` the end of an auto class's name, as in `ForCausalLM`."""
    transformers = library()
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = getattr(transformers, f"AutoModel{head}").from_config(config)
    # The usual start has zero biases and tiny weights, behind which a wrong layer would not show.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() > 1:
                parameter.normal_(std=parameter[0].numel() ** -0.5)
            else:
                parameter.add_(torch.empty_like(parameter).uniform_(-0.2, 0.2))
    return randomised(model).eval()


def table(rows: Rows, **common: Any) -> dict[str, dict[str, Any]]:
    """`params` with a case for each model type, whose row adds to the `common` settings."""
    return {
        kind.replace("-", "_"): {"kind": kind, "settings": {**common, **settings}}
        for kind, settings in rows.items()
    }


class Outputs(nn.Module):
    """Gives the named outputs of a model."""

    def __init__(self, model: nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names or ("last_hidden_state",)

    @torch.no_grad()
    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        outputs = self.model(**inputs)
        return {name: outputs[name] for name in self.names}


def giving(*names: str, head: str = "") -> Callable[..., Outputs]:
    """A factory, for the `params` of a `table`, of a model that gives these outputs."""
    return lambda kind, settings: Outputs(build(kind, settings, head), *names)


class Cached(nn.Module):
    """A language model that keeps its keys and values in a static cache."""

    def __init__(self, model: Any, length: int = 16) -> None:
        super().__init__()
        self.model = model
        self.cache = library().StaticCache(config=model.config, max_cache_len=length)
        # The cache takes its shapes from the first call, which is then undone.
        self.forward(torch.ones(1, 1, dtype=torch.int64), torch.zeros(1, dtype=torch.int64))
        self.cache.reset()

    @torch.no_grad()
    def forward(self, tokens: Tensor, places: Tensor) -> Any:
        outputs = self.model(tokens, position_ids=places[None], past_key_values=self.cache)
        return outputs.logits[:, -1]


def generate(module: Any, prompt: Tensor, count: int = 2) -> None:
    """One call fills the cache with the prompt, and each further one adds the token before."""
    length = prompt.shape[1]
    logits = module(prompt, torch.arange(length))
    for place in range(length, length + count):
        logits = module(logits.argmax(-1, keepdim=True), torch.tensor([place]))


def padded(length: int = 7) -> dict[str, Tensor]:
    """Two texts, of which the second is shorter."""
    mask = torch.ones(2, length, dtype=torch.int64)
    mask[1, -3:] = 0
    return {"input_ids": torch.randint(3, WORDS, (2, length)) * mask, "attention_mask": mask}
