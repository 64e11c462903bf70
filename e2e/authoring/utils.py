"""Input makers for scenarios."""

import torch


class TestUtils:
    """Makes tensors from PyTorch's global generator, which the harness seeds."""

    __test__ = False  # Not a test class, whatever pytest makes of the name.

    def rand(self, *sizes: int, low: float = 0.0, high: float = 1.0) -> torch.Tensor:
        """Floats, uniform in [low, high)."""
        values = torch.empty(sizes)
        return values.uniform_(low, high)

    def randint(
        self, *sizes: int, low: int = 0, high: int = 10, dtype: torch.dtype = torch.int64
    ) -> torch.Tensor:
        """Integers, uniform in [low, high)."""
        return torch.randint(low, high, size=sizes, dtype=dtype)

    def nans(self, *sizes: int) -> torch.Tensor:
        return torch.full(sizes, torch.nan)
