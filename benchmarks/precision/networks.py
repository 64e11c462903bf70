"""The networks that faults are planted in. Each gives its module, the layer, and an argument."""

import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional as F


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.RMSNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(F.silu(self.up(self.norm(x))))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.head = nn.Linear(128, 64), nn.Linear(64, 40)
        self.gru = nn.GRU(64, 64, 2, batch_first=True)

    def forward(self, x):
        return self.head(self.gru(self.project(x))[0])


class First(nn.Module):
    """The first output of a model of transformers."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens)[0]


def mlp():
    layers = nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64)
    return nn.Sequential(*layers), "2", torch.randn(16, 128)


def tower():
    blocks = [Residual(96) for _ in range(12)]
    return nn.Sequential(*blocks, nn.Linear(96, 50)), "6.down", torch.randn(10, 96)


def transformer():
    blocks = [nn.TransformerEncoderLayer(64, 4, 256, batch_first=True) for _ in range(8)]
    return nn.Sequential(*blocks).train(False), "4.linear2", torch.randn(2, 12, 64)


def gru():
    return Recurrent(), "project", torch.randn(2, 10, 128)


def resnet18():
    return torchvision.models.resnet18(), "layer2.1.conv1", torch.randn(1, 3, 32, 32)


def minilm():
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return First(model), "model.encoder.layer.3.output.dense", torch.arange(2000, 2012)[None]


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    tokens = transformers.AutoTokenizer.from_pretrained(name)("The capital of France is Paris")
    return First(model), "model.model.layers.15.mlp.down_proj", torch.tensor([tokens.input_ids])


NETWORKS = {f.__name__: f for f in (mlp, tower, transformer, gru, resnet18, minilm, smollm2)}
