"""Binary search that steps over what cannot be tested."""

from collections.abc import Callable


def narrow(length: int, is_bad: Callable[[int], bool | None]) -> tuple[int, int]:
    """Index 0 is good and the last is bad: find a good and a bad one with no testable one between.

    `is_bad` answers None for an index that cannot be tested, and is asked about each at most once.
    """
    good, bad = 0, length - 1
    untried = set(range(length))
    while between := sorted(index for index in untried if good < index < bad):
        index = between[(len(between) - 1) // 2]
        untried.remove(index)
        answer = is_bad(index)
        if answer:
            bad = index
        elif answer is not None:
            good = index
    return good, bad
