"""Steps of LoRA, which trains two thin matrices beside each of some frozen ones."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from e2e import TestUtils, training_case

from ._build import SECONDS, TEXT, WORDS, build

RANK = 2


class LowRank(nn.Module):
    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        # The second does not start at zero here, so that the first has a gradient at once.
        self.down = nn.Linear(frozen.in_features, RANK, bias=False)
        self.up = nn.Linear(RANK, frozen.out_features, bias=False)

    def forward(self, x: Tensor) -> Any:
        return self.frozen(x) + self.up(self.down(x))


class Adapted(nn.Module):
    def __init__(self, kind: str, head: str, targets: tuple[str, ...]) -> None:
        super().__init__()
        settings = {**TEXT, "num_hidden_layers": 1, "use_cache": False}
        self.model = build(kind, settings, head).requires_grad_(False)
        for name, layer in list(self.model.named_modules()):
            if name.endswith(targets):
                self.model.set_submodule(name, LowRank(layer))

    def forward(self, tokens: Tensor) -> Any:
        return self.model(tokens).logits.flatten(0, 1)


def adamw(parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
    return torch.optim.AdamW([each for each in parameters if each.requires_grad], lr=1e-2)


@training_case(
    Adapted,
    loss=F.cross_entropy,
    optimizer=adamw,
    schedule=partial(torch.optim.lr_scheduler.CosineAnnealingLR, T_max=4),
    params={
        "llama": {"kind": "llama", "head": "ForCausalLM", "targets": ("q_proj", "v_proj")},
        "gpt_neox": {"kind": "gpt_neox", "head": "ForCausalLM", "targets": ("query_key_value",)},
        "bert": {"kind": "bert", "head": "ForMaskedLM", "targets": ("query", "value")},
    },
    timeout_seconds=SECONDS,
    tier="full",
)
def FineTune(step: Any, tu: TestUtils) -> None:
    """Gradients pass through frozen layers, which must stay as they are, while the rate falls."""
    for _ in range(3):
        step(tu.randint(2, 6, low=3, high=WORDS), tu.randint(12, high=WORDS))
