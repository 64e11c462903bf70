"""Filling in the templates of a package."""

import functools
import re
from typing import Any

import jinja2

from e2e.text import code, count


def render(package: str, template: str, /, **values: Any) -> str:
    """Values are escaped in the templates that end in `.html` or `.svg`."""
    return _environment(package).get_template(template).render(values).rstrip() + "\n"


def _fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can end."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=jinja2.select_autoescape(["html", "svg"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"code": code, "counted": count, "fenced": _fenced}
    environment.filters["sentence"] = lambda text: re.sub(r"^the\b", "The", text)
    return environment
