"""Which lines of source a traced operation is said to come from, and so its location in MLIR."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

from torch.fx.proxy import TracerBase

from e2e.torch_internals.patches import as_ours, takes

Frames = Sequence[traceback.FrameSummary]
_FILTER = "_filter_traceback_frames"


@contextlib.contextmanager
def chosen_by(choose: Callable[[Frames], Frames]) -> Iterator[None]:
    """PyTorch keeps only the frames of functions called `forward`, the harness's among them."""
    if not takes(getattr(TracerBase, _FILTER, None), 2):
        yield  # Messages then have no line of source.
        return

    def chosen(tracer: TracerBase, frames: Frames) -> traceback.StackSummary:
        return traceback.StackSummary.from_list(choose(frames))

    with mock.patch.object(TracerBase, _FILTER, as_ours(_FILTER, chosen)):
        yield
