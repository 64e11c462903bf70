"""Keeping other people's text as text, on a terminal and in Markdown."""

import re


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


def _spell(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
