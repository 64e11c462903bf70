"""When two ways of ending count as one."""

import re

from e2e.results.records import Cause, Outcome

# The signals for a bad address or instruction.
_MEMORY_FAULT = re.compile(r"SIG(SEGV|BUS|ILL)\b")


def shows_undefined_behaviour(cause: Cause) -> bool:
    return cause.outcome is Outcome.CRASH and bool(_MEMORY_FAULT.match(cause.signature))


def same_ending(one: Cause, other: Cause) -> bool:
    """Equal causes; or two crashes at one stage, if either shows undefined behaviour.

    A compiler that reads a wild pointer dies by whatever it finds there: SIGSEGV in one run, a
    failed assertion or a huge allocation in the next. Another stage or outcome is always news.
    """
    if one == other:
        return True
    return (
        one.outcome is other.outcome is Outcome.CRASH
        and one.stage == other.stage
        and any(map(shows_undefined_behaviour, (one, other)))
    )
