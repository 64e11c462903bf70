"""Keeping other people's text as text, on a terminal and in Markdown."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """One line, with control characters spelled out and no password of an index."""
    text = re.sub(r"(?<=://)[^/@\s]+@", "****@", text)
    text = re.sub(r"\s*\n\s*", " ", text.strip("\n"))
    return text if text.isprintable() else "".join(map(_spell, text))


def code(text: str) -> str:
    """A Markdown code span, in which no markup, HTML, link or mention is live."""
    text = printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def first_few(items: Sequence[str], most: int) -> list[str]:
    """With a last item that counts the rest."""
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else [*items]


def listed(names: Sequence[str], most: int | None = None) -> str:
    """As in `a, b and c`. If there is a `most`, as in `a, b` or `a, b and 5 more`."""
    if most is None:
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def _spell(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
