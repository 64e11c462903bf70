"""How one tensor of state is written, and when it is read."""

from typing import Any

import torch
from torch import Tensor, nn

from e2e import TestUtils, register_test_case

from ._modules import KINDS, kept_as, three_calls


class Holder(nn.Module):
    def __init__(self, kind: str = "buffer") -> None:
        super().__init__()
        self.c = kept_as(kind, torch.rand(3))


class Accumulate(Holder):
    def forward(self, x: Tensor) -> Tensor:
        self.c.add_(x)
        return self.c * 2


@register_test_case(Accumulate, params=KINDS, tier="smoke")
@register_test_case(Accumulate, params={"transient": {"kind": "transient"}})
@register_test_case(
    Accumulate, params={"unhelped": {}}, without=["state-as-arguments"], tags=["twin"]
)
def AddToState(module: Any, tu: TestUtils) -> None:
    """An in-place write must last until the next call."""
    three_calls(module, tu, 3)


class Rebind(Holder):
    def __init__(self, kind: str) -> None:
        super().__init__()
        del self.c
        self.c = kept_as(kind, torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        self.c = self.c + x
        return self.c


@register_test_case(Rebind, params={kind: KINDS[kind] for kind in ("buffer", "attribute")})
def RebindState(module: Any, tu: TestUtils) -> None:
    """Assigning a new tensor is a write too: the results are 1, 2 and 3."""
    for _ in range(3):
        module(torch.ones(()))


@register_test_case(lambda: Rebind("buffer"), without=["unwrapped-export"], tags=["twin"])
def RebindState_unhelped(module: Any, tu: TestUtils) -> None:
    """PyTorch's export loses the assignment if the module is inside another."""
    for _ in range(3):
        module(torch.ones(()))


class TrainableInPlace(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> Any:
        with torch.no_grad():
            self.linear.weight.mul_(0.5)
        return self.linear(x)


@register_test_case(TrainableInPlace)
def DecayWeights_basic(module: Any, tu: TestUtils) -> None:
    """A parameter that requires gradients is written under `no_grad`."""
    three_calls(module, tu, 4, 3)


class NeverRead(Holder):
    def forward(self, x: Tensor) -> Tensor:
        self.c.copy_(x * x)
        return x + 1


@register_test_case(NeverRead, params={"buffer": KINDS["buffer"]}, tier="smoke")
@register_test_case(NeverRead, params={"attribute": KINDS["attribute"]})
def WrittenNeverRead(module: Any, tu: TestUtils) -> None:
    """No result depends on the write, which makes it look dead."""
    three_calls(module, tu, 3)


class ReadAround(Holder):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        before = self.c * 2
        self.c.add_(x)
        return before, self.c * 2


@register_test_case(ReadAround)
def ReadBeforeAndAfterWrite_basic(module: Any, tu: TestUtils) -> None:
    """The two reads look alike, and must not be merged."""
    three_calls(module, tu, 3)


class Delay(Holder):
    def forward(self, x: Tensor) -> Tensor:
        previous = self.c.clone()
        self.c.copy_(x)
        return previous


@register_test_case(Delay)
def DelayLine_basic(module: Any, tu: TestUtils) -> None:
    """Each call returns the argument of the one before."""
    three_calls(module, tu, 3)


class ReturnState(Holder):
    def __init__(self, clone: bool) -> None:
        super().__init__()
        self.clone = clone

    def forward(self, x: Tensor) -> Tensor:
        self.c[1:].add_(x)
        return self.c.clone() if self.clone else self.c


@register_test_case(ReturnState, params={"clone": {"clone": True}}, tier="smoke")
@register_test_case(ReturnState, params={"itself": {"clone": False}})
def ReturnedThenChanged(module: Any, tu: TestUtils) -> None:
    """A clone that was returned must not change when a later call writes the state."""
    three_calls(module, tu, 2)


class WriteTwice(Holder):
    def forward(self, x: Tensor) -> Tensor:
        self.c.add_(x)
        between = self.c.sum()
        self.c.mul_(0.5)
        return between


@register_test_case(WriteTwice)
def WrittenTwice_basic(module: Any, tu: TestUtils) -> None:
    """The result sees the first write, and the state keeps both."""
    three_calls(module, tu, 3)


class ScratchCopy(Holder):
    def forward(self, x: Tensor) -> Tensor:
        scratch = self.c.clone()
        scratch[1:2] = x
        return scratch


@register_test_case(ScratchCopy)
def CloneOfStateWritten_basic(module: Any, tu: TestUtils) -> None:
    """The state itself must stay as it was."""
    three_calls(module, tu, 1)


class Exchange(Holder):
    def forward(self, x: Tensor) -> None:
        old = self.c.clone()
        self.c.copy_(x)
        x.copy_(old)


@register_test_case(Exchange)
def SwapWithArgument_basic(module: Any, tu: TestUtils) -> None:
    """State and argument trade values, not memory."""
    three_calls(module, tu, 3)


class StoreThenSpoil(Holder):
    def forward(self, x: Tensor) -> None:
        self.c.copy_(x)
        x.mul_(-2)


@register_test_case(StoreThenSpoil)
def StoreArgumentThenWriteIt_basic(module: Any, tu: TestUtils) -> None:
    """The state is a copy: it must not follow the argument."""
    three_calls(module, tu, 3)


class Fibonacci(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.a, self.b = nn.Buffer(torch.rand(2)), nn.Buffer(torch.rand(2))

    def forward(self, x: Tensor) -> Tensor:
        new = self.a + self.b + x
        self.a.copy_(self.b)
        self.b.copy_(new)
        return new


@register_test_case(Fibonacci)
def StateFromState_basic(module: Any, tu: TestUtils) -> None:
    """One buffer takes the other's old value, so the order of the stores matters."""
    three_calls(module, tu, 2)


class Large(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Buffer(torch.rand(40, 40))

    def forward(self, x: Tensor) -> Tensor:
        self.table[7] += x
        return self.table.sum(0)


@register_test_case(Large)
def LargeBuffer_basic(module: Any, tu: TestUtils) -> None:
    """Over 1,024 elements, Turbine keeps a tensor as a global rather than a literal."""
    three_calls(module, tu, 40)
