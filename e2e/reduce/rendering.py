"""The templates' environment."""

import functools
import re
from typing import Any

import jinja2

from e2e.text import code


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values).rstrip() + "\n"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in the text can end."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def environment_of(package: str) -> jinja2.Environment:
    """For the templates of a package. Values are escaped in those that end in `.html`."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = environment_of("e2e.reduce")
    environment.filters |= {"code": code, "fenced": fenced}
    environment.filters["sentence"] = lambda text: re.sub(r"^the\b", "The", text)
    return environment
