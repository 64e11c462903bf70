"""The program that both sides of the benchmark run."""

import torch
from torch import nn
from transformers import AutoModelForCausalLM, StaticCache

STATE = ("keys", "values", "cumulative_length")


class Decode(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
        self.cache = StaticCache(config=self.model.config, max_cache_len=max(calls, 16))
        self.cache.early_initialization(1, 12, 64, torch.float32, "cpu")
        # Export knows only of buffers, so that is where the cache lives.
        for number, layer in enumerate(self.cache.layers):
            for name in STATE:
                self.register_buffer(f"{name}_{number}", vars(layer).pop(name))

    def forward(self, ids, position):
        for number, layer in enumerate(self.cache.layers):
            vars(layer).update({name: getattr(self, f"{name}_{number}") for name in STATE})
        out = self.model(input_ids=ids, position_ids=position[None], past_key_values=self.cache)
        for layer in self.cache.layers:
            for name in STATE:
                del vars(layer)[name]
        return out.logits[:, -1]


def decode(step, calls):
    token = torch.tensor([[464]])
    with torch.no_grad():
        for position in range(calls):
            token = step(token, torch.tensor([position])).argmax(-1, keepdim=True)
