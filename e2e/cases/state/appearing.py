"""State that the module does not have until a call makes it."""

from typing import Any

from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import three_calls


class Stream(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.GRU(3, 4, batch_first=True)
        self.hidden: Tensor | None = None

    def forward(self, x: Tensor) -> Any:
        y, hidden = self.rnn(x, self.hidden)
        self.hidden = hidden.detach()
        return y


@register_test_case(Stream)
def StateFromNone_gru(module: Any, tu: TestUtils) -> None:
    """The first call starts from zeros, and each later one from the call before."""
    three_calls(module, tu, 2, 2, 3)


class Appending(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.seen: list[Tensor] = []

    def forward(self, x: Tensor) -> Any:
        self.seen.append(x * 2)
        return sum(self.seen)


@register_test_case(Appending)
def StateAppended_list(module: Any, tu: TestUtils) -> None:
    """Each call adds a tensor, and must leave the earlier ones alone."""
    three_calls(module, tu, 3)


class Tapped(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2))
        self.taps: dict[str, Tensor] = {}
        self.body[0].register_forward_hook(self.keep)

    def keep(self, layer: nn.Module, args: Any, output: Tensor) -> None:
        self.taps["first"] = output

    def forward(self, x: Tensor) -> Any:
        return self.body(x)


@register_test_case(Tapped)
def KeptByHook_basic(module: Any, tu: TestUtils) -> None:
    """The activation must be the one before the ReLU, which a compiler would like to fuse."""
    three_calls(module, tu, 3, 4)
