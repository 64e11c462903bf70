"""xdist's usual scheduler, but that it does not part the tests of a batch."""

from collections.abc import Callable, Sequence
from typing import Any

from xdist.scheduler import LoadScheduling


class BatchScheduling(LoadScheduling):  # type: ignore[misc]
    def __init__(self, config: Any, log: Any, spans: Callable[[], Sequence[Sequence[int]]]) -> None:
        """`spans` is asked once the workers have collected."""
        super().__init__(config, log)
        self._spans = spans

    def _send_tests(self, node: Any, num: int) -> None:
        if sent := self.pending[:num]:
            ends = (end for start, end in self._spans() if start <= sent[-1] < end)
            num += next(ends, sent[-1] + 1) - sent[-1] - 1
        super()._send_tests(node, num)
