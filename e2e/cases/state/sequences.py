"""Ring buffers, key-value caches and recurrent state."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import three_calls


class Ring(nn.Module):
    def __init__(self, how: str) -> None:
        super().__init__()
        self.how = how
        self.items = nn.Buffer(torch.zeros(3, 2))
        self.head = nn.Buffer(torch.zeros(1, dtype=torch.int64))

    def forward(self, x: Tensor) -> Tensor:
        if self.how == "indexed":
            self.items[self.head] = x
            self.head.copy_((self.head + 1) % 3)
        elif self.how == "rolled":
            self.items.copy_(self.items.roll(1, 0))
            self.items[0] = x
        elif self.how == "shifted":
            self.items[:-1] = self.items[1:].clone()
            self.items[-1] = x
        else:
            self.items.copy_(torch.cat([x[None], self.items[:-1]]))
        return self.items.sum(0)


@register_test_case(
    Ring, params={how: {"how": how} for how in ("indexed", "rolled", "shifted", "joined")}
)
def RingBuffer(module: Any, tu: TestUtils) -> None:
    """Five items go through three places, so the oldest must be the one to go."""
    for _ in range(5):
        module(tu.rand(2))


class Cache(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.keys, self.values = nn.Buffer(torch.zeros(8, 4)), nn.Buffer(torch.zeros(8, 4))

    def attend(self, query: Tensor, length: Tensor | int) -> Tensor:
        scores = (query @ self.keys.t()).masked_fill(torch.arange(8) >= length, -torch.inf)
        return scores.softmax(-1) @ self.values


class CacheWithPosition(Cache):
    position: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.position = nn.Buffer(torch.tensor(0))

    def forward(self, x: Tensor) -> Tensor:
        places = self.position + torch.arange(x.shape[0])
        self.keys.index_copy_(0, places, x)
        self.values.index_copy_(0, places, x.sin())
        self.position += x.shape[0]
        return self.attend(x, self.position)


@register_test_case(CacheWithPosition, tier="smoke")
def KvCache_decode(module: Any, tu: TestUtils) -> None:
    """Each token goes one place further on, and attends to all before it."""
    three_calls(module, tu, 1, 4)


@register_test_case(CacheWithPosition)
def KvCache_prefill(module: Any, tu: TestUtils) -> None:
    """The entry for a prompt and the entry for one token share the cache."""
    for length in (3, 1, 1):
        module(tu.rand(length, 4))


@register_test_case(CacheWithPosition, dynamic=[0])
def KvCache_chunks(module: Any, tu: TestUtils) -> None:
    """The position moves by a dynamic size."""
    for length in (3, 2, 3):
        module(tu.rand(length, 4))


class CacheAtArgument(Cache):
    def forward(self, x: Tensor, position: Any) -> Tensor:
        if isinstance(position, int):
            self.keys[position : position + 1] = x
            self.values[position : position + 1] = x.sin()
        else:
            self.keys[position] = x
            self.values[position] = x.sin()
        return self.attend(x, position + 1)


@register_test_case(CacheAtArgument, params={"sliced": {"tensor": False}, "put": {"tensor": True}})
def KvCache(module: Any, tu: TestUtils, tensor: bool) -> None:
    """The caller keeps the position, and at last goes back to overwrite a token."""
    for position in (0, 1, 2, 1):
        module(tu.rand(1, 4), torch.tensor([position]) if tensor else position)


class CacheWithNumber(Cache):
    def __init__(self) -> None:
        super().__init__()
        self.length = 0

    def forward(self, x: Tensor) -> Tensor:
        self.keys[self.length] = x
        self.values[self.length] = x.sin()
        self.length += 1
        return self.attend(x, self.length)


@register_test_case(CacheWithNumber)
def KvCache_number(module: Any, tu: TestUtils) -> None:
    """The position is a Python int, so the row to write is known only at run time."""
    three_calls(module, tu, 4)


class GrowingCache(nn.Module):
    keys: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.keys = nn.Buffer(torch.rand(1, 4))

    def forward(self, x: Tensor) -> Tensor:
        self.keys = torch.cat([self.keys, x])
        return (x @ self.keys.t()).softmax(-1) @ self.keys


@register_test_case(GrowingCache)
def KvCache_growing(module: Any, tu: TestUtils) -> None:
    """The state has another shape after each call."""
    three_calls(module, tu, 1, 4)


class Recurrent(nn.Module):
    def __init__(self, cell: type[nn.RNNCell | nn.GRUCell]) -> None:
        super().__init__()
        self.cell = cell(3, 4)
        self.hidden = nn.Buffer(torch.zeros(2, 4))

    def forward(self, x: Tensor) -> Any:
        hidden = self.cell(x, self.hidden)
        self.hidden.copy_(hidden.detach())
        return hidden


@register_test_case(Recurrent, params={"rnn": {"cell": nn.RNNCell}, "gru": {"cell": nn.GRUCell}})
def HiddenState(module: Any, tu: TestUtils) -> None:
    """The new hidden state is both stored and returned."""
    three_calls(module, tu, 2, 3)


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(3, 4)
        self.carry = (torch.zeros(2, 4), torch.zeros(2, 4))

    def forward(self, x: Tensor) -> Any:
        hidden, memory = self.cell(x, self.carry)
        self.carry = (hidden.detach(), memory.detach())
        return hidden


@register_test_case(Lstm)
def HiddenState_lstm(module: Any, tu: TestUtils) -> None:
    """The state is a tuple that each call replaces."""
    three_calls(module, tu, 2, 3)


class StreamingConvolution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3)
        self.tail = nn.Buffer(torch.zeros(1, 2, 2))

    def forward(self, x: Tensor) -> Any:
        joined = torch.cat([self.tail, x], 2)
        self.tail.copy_(joined[..., -2:])
        return self.conv(joined)


@register_test_case(StreamingConvolution, dynamic=[2])
def StreamingTail_basic(module: Any, tu: TestUtils) -> None:
    """The last two samples of each chunk, whatever its length, start the next."""
    for length in (5, 3, 8):
        module(tu.rand(1, 2, length))
