"""Which lines of source a traced operation is said to come from, and so its location in MLIR."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

from torch.fx.proxy import TracerBase

Frames = Sequence[traceback.FrameSummary]
_FILTER = "_filter_traceback_frames"


@contextlib.contextmanager
def chosen_by(choose: Callable[[Frames], Frames]) -> Iterator[None]:
    """PyTorch keeps only the frames of functions called `forward`, the harness's among them."""
    if not hasattr(TracerBase, _FILTER):
        yield
        return

    def chosen(tracer: TracerBase, frames: Frames) -> traceback.StackSummary:
        return traceback.StackSummary.from_list(choose(frames))

    with mock.patch.object(TracerBase, _FILTER, chosen):
        yield
