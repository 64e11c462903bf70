"""The same decode as a case."""

import os

from model import Decode, decode

from e2e import register_test_case

CALLS = int(os.environ["DECODE_CALLS"])


@register_test_case(lambda: Decode(CALLS), timeout_seconds=1800)
def DistilGpt2_decode(module, tu):
    decode(module, CALLS)
